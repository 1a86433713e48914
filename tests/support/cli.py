"""Runs the installed `teardown` command."""

import signal
import subprocess
import tempfile
from pathlib import Path

from sandbox import commands, wait_until


class Running:
    """A command in the background. `stdout` and `stderr` are its output so far."""

    def __init__(self, argv, env, stdin, cwd, scratch):
        self._argv = argv
        self._files = Path(tempfile.mkdtemp(dir=scratch))
        (self._files / "in").write_bytes(stdin.encode() if isinstance(stdin, str) else stdin)
        with (
            (self._files / "in").open("rb") as source,
            (self._files / "out").open("wb") as out,
            (self._files / "err").open("wb") as err,
        ):
            # Its own session has no terminal, so nothing can prompt on the developer's.
            self.process = subprocess.Popen(
                argv, env=env, cwd=cwd, stdin=source, stdout=out, stderr=err, start_new_session=True
            )

    def __repr__(self):
        return repr(self._result())

    @property
    def stdout(self):
        return (self._files / "out").read_bytes().decode(errors="replace")

    @property
    def stderr(self):
        return (self._files / "err").read_bytes().decode(errors="replace")

    @property
    def finished(self):
        return self.process.poll() is not None

    def wait_for_output(self, text, timeout=30):
        try:
            wait_until(lambda: self.finished or text in self._result().output, timeout=timeout)
        finally:
            assert text in self._result().output, f"Expected {text!r}:\n{self!r}"

    def signal(self, number=signal.SIGINT):
        self.process.send_signal(number)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def wait(self, expect=None, timeout=90):
        try:
            self.process.wait(timeout)
        except subprocess.TimeoutExpired:
            self.kill()
            raise AssertionError(f"Still running after {timeout} s:\n{self!r}") from None
        # Captured, and shown whole if the test fails: pytest shortens a repr in an assertion.
        print(repr(self))
        return self._result().expect(expect)

    def _result(self):
        return commands.Result(self._argv, self.process.poll(), self.stdout, self.stderr)


class Cli:
    def __init__(self, kubeconfig, scratch):
        self.kubeconfig = kubeconfig
        self._scratch = scratch
        self._started = []

    def __call__(self, *args, expect=None, timeout=90, **options):
        """Run to the end. `expect` is the exit code to insist on."""
        return self.start(*args, **options).wait(expect, timeout)

    def start(self, *args, kubeconfig=None, env=None, stdin="", cwd=None):
        """`env` adds variables; a value of None removes one."""
        merged = commands.environment(kubeconfig or self.kubeconfig) | (env or {})
        variables = {name: str(value) for name, value in merged.items() if value is not None}
        argv = [str(word) for word in (commands.TEARDOWN, *args)]
        self._started.append(Running(argv, variables, stdin, cwd or self._scratch, self._scratch))
        return self._started[-1]

    def close(self):
        for running in self._started:
            running.kill()
