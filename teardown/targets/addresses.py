"""Reads `[KIND/][NAMESPACE/]NAME`, the form that `--app` and `--operator` take."""

import re
from collections.abc import Collection
from typing import NamedTuple

from teardown.model.errors import BadInput

_PART = re.compile(r"[a-z0-9]([a-z0-9.-]*[a-z0-9])?")


class Address(NamedTuple):
    kind: str  # In lower case; empty for any.
    namespace: str
    name: str
    is_guess: bool  # It gave no namespace, so this is the one that names are looked up in.


def parse_address(option: str, text: str, kinds: Collection[str], namespace: str) -> Address:
    parts = text.split("/")
    kind = parts.pop(0).lower() if parts[1:] and parts[0].lower() in kinds else ""
    if len(parts) > 2 or not all(map(_PART.fullmatch, parts)):
        raise BadInput(
            f"{option} '{text}' is not [KIND/][NAMESPACE/]NAME, "
            f"where KIND is one of {', '.join(kinds)}."
        )
    return Address(kind, parts[0] if parts[1:] else namespace, parts[-1], not parts[1:])
