"""Keeps text from the cluster plain, and writes it to streams that may have been closed."""

import os
import re
import shlex
import shutil
import textwrap
from collections.abc import Iterable
from typing import NamedTuple, TextIO

import click

# Control characters, line separators, and marks that reorder or hide text.
_UNPRINTABLE = re.compile(
    "[\x00-\x1f\x7f-\x9f\u061c\u200b\u200e\u200f\u2028-\u202e\u2060-\u2069"
    "\ud800-\udfff\ufeff\ufffe\uffff\U000e0000-\U000e007f]"
)
# A CI runner obeys these when they appear in a log.
_CI_COMMAND = re.compile(r"^(\s*:)(?=:)|(#)(?=#\w*\[)")
_UNSAFE_IN_QUOTES = re.compile(rb"[^\w ,./:=@+-]")


def plain(text: object) -> str:
    """One line that a terminal or a CI runner will show, not act on."""
    visible = _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], str(text))
    return _CI_COMMAND.sub(r"\g<0> ", visible)


def command(words: Iterable[str]) -> str:
    """A line that is safe to show, and that a shell reads back as exactly these words."""
    return " ".join(map(_quoted, words))


def _quoted(word: str) -> str:
    # fish reads a backslash as an escape even between single quotes.
    if plain(word) == word and "\\" not in word:
        return shlex.quote(word)
    data = word.encode(errors="surrogateescape")
    escaped = _UNSAFE_IN_QUOTES.sub(lambda match: b"\\%03o" % ord(match[0]), data)
    return f"$'{escaped.decode()}'"


def path_argument(path: str) -> str:
    """A path that a command will not take for an option."""
    return f"./{path}" if path.startswith("-") else path


class Span(NamedTuple):
    text: str
    colour: str | None = None
    bold: bool = False
    dim: bool = False


Line = list[Span]


def unstyled(line: Line) -> str:
    return plain("".join(span.text for span in line)).rstrip()


def wrap(text: str, width: int) -> list[str]:
    """Names and commands are never broken, so that they can be copied."""
    lines = textwrap.wrap(
        plain(text), max(width, 20), break_long_words=False, break_on_hyphens=False
    )
    return [plain(line) for line in lines] or [""]


class Output:
    """Writes to a stream, and carries on if its reader goes away, as `head` does."""

    def __init__(self, stream: TextIO) -> None:
        self.stream = stream
        self.failure: OSError | None = None  # Why text was lost, unless the reader chose to leave.
        self.is_terminal = stream.isatty() and os.environ.get("TERM") != "dumb"
        self.coloured = self.is_terminal and not os.environ.get("NO_COLOR")
        self.width = shutil.get_terminal_size((100, 24)).columns if self.is_terminal else 100

    def write(self, text: str) -> None:
        try:
            self.stream.write(text)
            self.stream.flush()
        except OSError as error:
            if not isinstance(error, BrokenPipeError):
                self.failure = error
            os.dup2(os.open(os.devnull, os.O_WRONLY), self.stream.fileno())

    def lines(self, lines: Iterable[Line]) -> None:
        render = self._styled if self.coloured else unstyled
        self.write("".join(render(line) + "\n" for line in lines))

    def say(self, text: object, colour: str | None = None) -> None:
        self.lines([[Span(str(text), colour)]])

    @staticmethod
    def _styled(line: Line) -> str:
        return "".join(
            click.style(plain(text), fg=colour, bold=bold or None, dim=dim or None)
            if colour or bold or dim
            else plain(text)
            for text, colour, bold, dim in line
        ).rstrip()
