"""Says how to restore a backup."""

from collections.abc import Sequence

from teardown.views.text import Output, Span, command


def show_backup(
    restore: Sequence[Sequence[str]], output: Output, connection: Sequence[str]
) -> None:
    output.say("Backed up. To restore:")
    output.lines([Span(f"  $ {command([*words, *connection])}", "cyan")] for words in restore)
