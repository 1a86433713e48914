"""Holds a run at its question, so that the cluster can change after the review."""

import os
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

from sandbox import commands
from tests.support.cli import Running


class _Asking(Running):
    """Its input is a terminal, without which it would not ask."""

    def __init__(self, argv, env, terminal, scratch):
        self._argv, self._files = argv, scratch
        with (scratch / "out").open("wb") as out, (scratch / "err").open("wb") as err:
            self.process = subprocess.Popen(
                argv, env=env, stdin=terminal, stdout=out, stderr=err, start_new_session=True
            )


@contextmanager
def at_the_prompt(cli, *args, expect):
    """Starts `apply`, runs the block while it asks, answers yes, and insists on the exit code."""
    argv = [str(word) for word in (commands.TEARDOWN, "apply", *args, "--timeout=30s")]
    keyboard, terminal = os.openpty()
    with tempfile.TemporaryDirectory() as scratch:
        run = _Asking(argv, commands.environment(cli.kubeconfig), terminal, Path(scratch))
        try:
            run.wait_for_output("[y/N]")
            yield
            os.write(keyboard, b"y\n")
            run.wait(expect)
        finally:
            run.kill()
            os.close(keyboard)
            os.close(terminal)
