"""Child processes that cannot outlive their parent."""

import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from sandbox.errors import SandboxError

# The read ends when the parent's end of the pipe closes, however the parent died.
_WARDEN = 'read -r _; rm -rf -- "$0"; kill -s KILL 0'


class ProcessGroup:
    """A temporary directory and a group of processes, all removed together."""

    def __init__(self) -> None:
        self.directory = Path(tempfile.mkdtemp(prefix="teardown-sandbox-"))
        self._children: dict[str, subprocess.Popen[bytes]] = {}
        self._warden = subprocess.Popen(
            ["sh", "-c", _WARDEN, self.directory],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            process_group=0,
        )

    @property
    def pids(self) -> list[int]:
        return [self._warden.pid, *(child.pid for child in self._children.values())]

    def start(self, program: Path, flags: Sequence[str], env: Mapping[str, str]) -> None:
        with self._log(program.name).open("ab") as log:
            self._children[program.name] = subprocess.Popen(
                [program, *flags],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env=env,
                cwd=self.directory,
                process_group=self._warden.pid,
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

    def _log(self, name: str) -> Path:
        return self.directory / f"{name}.log"
