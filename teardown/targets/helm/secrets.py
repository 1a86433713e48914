"""Which of a release's stored values to mask in a hook's log."""

import re
from base64 import b64decode
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

from teardown.model.objects import Json
from teardown.targets.helm.revisions import Revision

_SHORTEST = 6
_SECRET_KEY = re.compile(r"pass|pwd|token|key|secret|cred|auth|salt", re.IGNORECASE)


def to_mask(revision: Revision, secrets: Iterable[Json]) -> list[str]:
    values = [text for _, text in _leaves(revision.config)]
    # A chart's defaults are full of plain words, without which no log could be read.
    defaults = _leaves(revision.chart.values)
    values += (text for path, text in defaults if not text.isalpha() or _SECRET_KEY.search(path))
    for secret in secrets:
        values += (text for _, text in _leaves(secret.get("stringData")))
        for _, encoded in _leaves(secret.get("data")):
            with suppress(ValueError):
                values += (encoded, b64decode(encoded).decode(errors="replace"))
    lines = {line.strip() for value in values for line in value.splitlines()}
    return [line for line in lines if len(line) >= _SHORTEST]


def _leaves(value: Any, path: str = "") -> Iterator[tuple[str, str]]:
    """Each text or number, as a template would print it, with the keys that lead to it."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _leaves(item, f"{path}.{key}")
    elif isinstance(value, list):
        for item in value:
            yield from _leaves(item, path)
    elif value is not None:
        yield path, (text := str(value))
        if isinstance(value, int):  # From a values file, 84629173 is printed as 8.4629173e+07.
            yield path, f"{text[0]}.{text[1:].rstrip('0')}"
