"""Keeps text from the cluster plain, and writes it to streams that may have been closed."""

import os
import re
import shlex
import shutil
import textwrap
from collections.abc import Iterable
from typing import NamedTuple, TextIO

import click

# Control characters, line separators, and marks that reorder text.
_UNPRINTABLE = re.compile(
    "[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)
# A CI runner obeys these when they appear in a log.
_CI_COMMAND = re.compile(r"^(\s*:):|(#)(?=#(?:vso)?\[)")


def plain(text: object) -> str:
    """One line that a terminal or a CI runner will show, not act on."""
    visible = _UNPRINTABLE.sub(lambda match: repr(match[0])[1:-1], str(text))
    return _CI_COMMAND.sub(lambda match: f"{match[1]} :" if match[1] else "# ", visible)


def command(words: Iterable[str]) -> str:
    return plain(shlex.join(words))


class Span(NamedTuple):
    text: str
    colour: str | None = None
    bold: bool = False
    dim: bool = False


Line = list[Span]


def wrap(text: str, width: int) -> list[str]:
    """Names and commands are never broken, so that they can be copied."""
    lines = textwrap.wrap(
        plain(text), max(width, 20), break_long_words=False, break_on_hyphens=False
    )
    return [plain(line) for line in lines] or [""]


class Output:
    """A reader that goes away, as `head` does, must not stop a teardown halfway."""

    def __init__(self, stream: TextIO) -> None:
        self.stream = stream
        self.is_terminal = stream.isatty() and os.environ.get("TERM") != "dumb"
        self.coloured = self.is_terminal and not os.environ.get("NO_COLOR")
        self.width = shutil.get_terminal_size((100, 24)).columns if self.is_terminal else 100

    def write(self, text: str) -> None:
        try:
            self.stream.write(text)
            self.stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), self.stream.fileno())

    def lines(self, lines: Iterable[Line]) -> None:
        self.write("".join("".join(map(self._styled, line)).rstrip() + "\n" for line in lines))

    def say(self, text: object, colour: str | None = None) -> None:
        self.lines([[Span(plain(text), colour)]])

    def _styled(self, span: Span) -> str:
        if self.coloured and (span.colour or span.bold or span.dim):
            return click.style(
                span.text, fg=span.colour, bold=span.bold or None, dim=span.dim or None
            )
        return span.text
