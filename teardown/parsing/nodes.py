"""What the YAML and JSON readers produce, and the limits that both keep."""

from collections.abc import Mapping
from typing import Any

MAX_BYTES = 64 * 2**20
MAX_DEPTH = 128

TOO_DEEP = f"nested more than {MAX_DEPTH} levels deep, which is the limit"

# The keys worth building in a mapping, or in each mapping of a list. None stands for all.
Shape = Mapping[str, "Shape"] | None


class Malformed(Exception):
    """A fault at a line. The reason never quotes the input, which may hold secrets."""

    def __init__(self, line: int, reason: str) -> None:
        super().__init__(f"line {line}: {reason}")
        self.line = line
        self.reason = reason


class Unquoted(str):
    """A scalar as it was written, which may stand for a number or a boolean."""

    __slots__ = ()


class Fields(dict[str, Any]):
    """A mapping that knows where it starts, and which of its keys were given twice."""

    line = 0
    repeated_at = 0
    # Keys given two different values, each with the line of the later one.
    conflicts: dict[str, int] | None = None

    def override(self, key: str, value: Any, line: int) -> None:
        if self.get(key, value) != value:
            self.conflicts = self.conflicts or {}
            self.conflicts[key] = line
        self[key] = value
