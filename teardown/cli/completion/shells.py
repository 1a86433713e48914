"""Reads the line that a script in completions/ sends, and answers in that shell's terms.

The answer is `type TAB value TAB help` lines. Click's own scripts glob the values in bash, cut
them at commas in fish, and cannot continue a word.
"""

import gc
import os
import re

from click.shell_completion import (
    CompletionItem,
    ShellComplete,
    add_completion_class,
    split_arg_string,
)

from teardown.cli.syntax import spelt_out

VARIABLE = "_TEARDOWN_COMPLETE"

_CURSOR = "\0"
_SPECIAL = r"[^\w@%+=:,./-]"


class _Shell(ShellComplete):
    """Splits the typed line into words, and prints a line for each candidate."""

    # The `--flag=` with which the word under the cursor starts. Click leaves it out of the values.
    flag = ""
    script: str

    def complete(self) -> str:
        # The process is about to end, so collecting garbage, now or on exit, only delays the shell.
        gc.disable()
        answer = super().complete()
        gc.freeze()
        return answer

    def get_completion_args(self) -> tuple[list[str], str]:
        *words, last = split_arg_string(os.environ["TYPED"] + _CURSOR)
        while words and re.match(r"\w+=", words[0]):
            del words[0]
        self.word = last.removesuffix(_CURSOR)
        if self.word.startswith("--") and "=" in self.word:
            self.flag = self.word.partition("=")[0] + "="
        return spelt_out(words[1:]), self.word

    def get_completions(self, args: list[str], incomplete: str) -> list[CompletionItem]:
        found = super().get_completions(args, incomplete)
        return [item for item in found if item.type in ("file", "dir") or self.can_offer(item)]

    def can_offer(self, item: CompletionItem) -> bool:
        """A tab or line break would forge a field, and an escape would reach the terminal."""
        return str(item.value).isprintable()

    def format_completion(self, item: CompletionItem) -> str:
        value = "" if item.type in ("file", "dir") else self.spelled(item.value)
        return "\t".join((item.type, value, " ".join((item.help or "").split())))

    def spelled(self, value: str) -> str:
        return value


@add_completion_class
class Bash(_Shell):
    """Escapes values, since bash inserts them as is after the last `=`, `:` or open quote."""

    name = "bash"
    script = "teardown.bash"

    def can_offer(self, item: CompletionItem) -> bool:
        before = os.environ["TYPED"].removesuffix(os.environ["REPLACED"])
        # Backslashes would be taken literally between quotes.
        unspellable = before.endswith(("'", '"')) and re.search(_SPECIAL, item.value)
        return super().can_offer(item) and not unspellable

    def spelled(self, value: str) -> str:
        kept = self.word.removesuffix("".join(split_arg_string(os.environ["REPLACED"])))
        return re.sub(_SPECIAL, r"\\\g<0>", (self.flag + value).removeprefix(kept))


@add_completion_class
class Zsh(_Shell):
    name = "zsh"
    script = "_teardown"


@add_completion_class
class Fish(_Shell):
    """Replaces the whole word, so a value keeps its `--flag=`."""

    name = "fish"
    script = "teardown.fish"

    def spelled(self, value: str) -> str:
        return self.flag + value


SHELLS: dict[str, type[_Shell]] = {shell.name: shell for shell in (Bash, Zsh, Fish)}
