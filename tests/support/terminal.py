"""An interactive shell on a pseudo-terminal, in which Tab really completes."""

import os
import select
import shlex
import subprocess

from sandbox import commands, wait_until

_START = {
    "bash": ("bash --norc --noprofile -i", 'eval "$(teardown completion bash)"'),
    "zsh": ("zsh -f -i", 'autoload -U compinit; compinit -u -D; eval "$(teardown completion zsh)"'),
    "zsh from fpath": (
        "zsh -f -i",
        "teardown completion zsh > _teardown; fpath+=(~); autoload -U compinit; compinit -u -D",
    ),
    "fish": ("fish --no-config -i", "teardown completion fish | source"),
}
# Completes as the real command does, but records any other line instead of running it.
_RECORDER = """#!/bin/sh
if [ -n "$_TEARDOWN_COMPLETE" ] || [ "$1" = completion ]; then exec {real} "$@"; fi
printf '%s\\0' "$@" > "$HOME/words.part" && mv "$HOME/words.part" "$HOME/words"
"""


class Terminal:
    def __init__(self, shell, home, kubeconfig):
        self.screen = b""
        self._words = home / "words"
        recorder = home / "bin" / "teardown"
        recorder.parent.mkdir()
        recorder.write_text(_RECORDER.format(real=shlex.quote(str(commands.TEARDOWN))))
        recorder.chmod(0o755)
        env = commands.environment(kubeconfig) | {
            "HOME": str(home),
            "PATH": f"{recorder.parent}{os.pathsep}{os.environ['PATH']}",
            "TERM": "dumb",
            "TEARDOWN_COMPLETION_TIMEOUT": "30s",
        }
        self._master, self._slave = os.openpty()
        program, set_up = _START[shell]
        # A session leader that opens a terminal by name makes it its own.
        attach = f"exec {program} <>{os.ttyname(self._slave)} >&0 2>&0"
        self._shell = subprocess.Popen(
            ["sh", "-c", attach], env=env, cwd=home, start_new_session=True
        )
        self.enter(f"{set_up}; teardown ready", prefix="")

    def enter(self, keys, prefix="teardown "):
        """Type the keys and Enter, and return the arguments that the command was given."""
        os.write(self._master, f"{prefix}{keys}\n".encode())

        def recorded():
            while select.select([self._master], [], [], 0)[0]:
                self.screen += os.read(self._master, 65536)
            return self._words.exists()

        try:
            wait_until(recorded, f"the shell to run {keys!r}", timeout=60)
        finally:
            print(self.screen.decode(errors="replace")[-500:])
        words = self._words.read_text().split("\0")[:-1]
        self._words.unlink()
        return words

    def close(self):
        self._shell.kill()
        self._shell.wait()
        os.close(self._master)
        os.close(self._slave)
