"""Reads JSON values that follow one another, as kubectl does.

libyaml reads most JSON, but not joined values or the escapes that stand for an emoji.
"""

import json
import re
from collections.abc import Iterator
from typing import Any

from teardown.parsing.nodes import MAX_DEPTH, TOO_DEEP, Fields, Malformed, Unquoted

_NOT_SPACE = re.compile(r"[^ \t\r\n]")
_UP_TO_BRACKET = re.compile(r'(?:[^"{}\[\]]++|"(?:[^"\\]++|\\.)*+")*+([{}\[\]])')


def json_documents(text: str) -> Iterator[tuple[int, Any]]:
    """Each value with its first line."""
    first_lines = _object_lines(text)

    def build(pairs: list[tuple[str, Any]]) -> Fields:
        fields = Fields(pairs)
        fields.line = next(first_lines)
        if len(fields) < len(pairs):
            fields.repeated_at = fields.line
            for key, value in pairs:
                fields.override(key, value, fields.line)
        return fields

    decoder = json.JSONDecoder(object_pairs_hook=build, parse_int=Unquoted, parse_float=Unquoted)
    line, start, end = 1, 0, 0
    while found := _NOT_SPACE.search(text, end):
        line += text.count("\n", start, found.start())
        start = found.start()
        try:
            value, end = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            reason = f"not valid JSON: {error.msg.removesuffix(' at')} at column {error.colno}"
            raise Malformed(error.lineno, reason) from None
        except RecursionError:
            raise Malformed(line, TOO_DEEP) from None
        yield line, value


def _object_lines(text: str) -> Iterator[int]:
    """The line on which each object opens, in the order in which the decoder finishes them."""
    opened = []
    line, position = 1, 0
    while found := _UP_TO_BRACKET.match(text, position):
        line += text.count("\n", position, found.end())
        position = found.end()
        if found[1] in "{[":
            opened.append(line)
            if len(opened) > MAX_DEPTH:
                raise Malformed(line, TOO_DEEP)
        elif found[1] == "}":
            yield opened.pop()
        else:
            opened.pop()
