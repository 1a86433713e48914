"""Running programs against a sandbox."""

import os
import shlex
import subprocess
import sysconfig
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

_INSTALLED = Path(sysconfig.get_path("scripts")) / "teardown"
# SANDBOX_PROGRAM is the path of another build to run, such as a release.
TEARDOWN = Path(os.environ.get("SANDBOX_PROGRAM") or _INSTALLED).absolute()
_SCRUBBED_PREFIXES = ("TEARDOWN_", "KUBE", "HELM_", "GITHUB_STEP_SUMMARY", "FORCE_COLOR")


def environment(kubeconfig: Path) -> dict[str, str]:
    """This process's environment, less whatever could steer a program to another cluster."""
    kept = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(_SCRUBBED_PREFIXES) and not name.upper().endswith("_PROXY")
    }
    return kept | {"KUBECONFIG": str(kubeconfig)}


@dataclass(frozen=True, repr=False)
class Result:
    argv: Sequence[str]
    code: int
    stdout: str
    stderr: str

    def __repr__(self) -> str:
        return (
            f"$ {shlex.join(self.argv)}\nexit {self.code}\n"
            f"--- stdout\n{self.stdout}--- stderr\n{self.stderr}"
        )

    @property
    def output(self) -> str:
        return self.stdout + self.stderr

    def expect(self, code: int | None) -> Self:
        """None accepts any exit code."""
        if code not in (None, self.code):
            raise AssertionError(f"Expected exit {code}:\n{self!r}")
        return self


def run(argv: Sequence[object], env: Mapping[str, str], stdin: str = "") -> Result:
    words = [str(word) for word in argv]
    done = subprocess.run(words, env=env, input=stdin, capture_output=True, text=True, timeout=600)
    return Result(words, done.returncode, done.stdout, done.stderr)
