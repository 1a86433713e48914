"""Says how to restore a backup."""

from collections.abc import Sequence
from pathlib import Path

from teardown.views.text import Output, Span, command


def show_backup(files: Sequence[Path], output: Output, connection: Sequence[str]) -> None:
    # One command for each file, since kubectl must see a CRD served before its instances.
    restore = (("kubectl", "apply", "--server-side", f"--filename={file}") for file in files)
    output.say("Backed up. To restore:")
    output.lines([Span(f"  $ {command([*words, *connection])}", "cyan")] for words in restore)
