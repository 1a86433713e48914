"""Child processes that cannot outlive their parent."""

import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from sandbox.errors import SandboxError


def _after_end_of_input(script: str, *args: Path) -> subprocess.Popen[bytes]:
    """Runs the script once every holder of its stdin pipe has closed it or died, however."""
    return subprocess.Popen(
        ["sh", "-c", f"read -r _; {script}", *args],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        process_group=0,
    )


class ProcessGroup:
    """A temporary directory and a group of processes, all removed together."""

    def __init__(self) -> None:
        self.directory = Path(tempfile.mkdtemp(prefix="teardown-sandbox-"))
        self._children: dict[str, subprocess.Popen[bytes]] = {}
        self._warden = _after_end_of_input("kill -s KILL 0")
        self._janitor = _after_end_of_input('rm -rf -- "$0"', self.directory)

    @property
    def pids(self) -> list[int]:
        return [each.pid for each in (self._warden, self._janitor, *self._children.values())]

    def start(self, program: Path, flags: Sequence[str], env: Mapping[str, str]) -> None:
        assert self._janitor.stdin
        with self._log(program.name).open("ab") as log:
            self._children[program.name] = subprocess.Popen(
                [program, *flags],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env=env,
                cwd=self.directory,
                process_group=self._warden.pid,
                # Holding this keeps the janitor waiting until nothing can write here any more.
                pass_fds=[self._janitor.stdin.fileno()],
            )

    def kill(self, name: str) -> None:
        child = self._children.pop(name)
        child.kill()
        child.wait()

    def check(self) -> None:
        """Raise, with the end of its log, if a process has exited."""
        for name, child in self._children.items():
            if child.poll() is not None:
                tail = self._log(name).read_text(errors="replace")[-2000:]
                raise SandboxError(f"{name} exited with {child.returncode}:\n{tail}")

    def close(self) -> None:
        for name in reversed(list(self._children)):
            self.kill(name)
        self._warden.communicate(b"\n")
        self._janitor.communicate(b"\n")

    def _log(self, name: str) -> Path:
        return self.directory / f"{name}.log"
