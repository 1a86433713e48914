"""A revision of a release as Helm stores it, and which of its values to mask in a hook's log."""

import re
from base64 import b64decode
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

from msgspec import Struct, field

from teardown.model.objects import Json

_SHORTEST = 6
_SECRET_KEY = re.compile(r"pass|pwd|token|key|secret|cred|auth|salt", re.IGNORECASE)


class LastRun(Struct):
    phase: str = ""
    started_at: str = ""


class StoredHook(Struct):
    name: str = ""
    manifest: str = ""
    events: list[str] = []
    weight: int = 0
    delete_policies: list[str] = []
    last_run: LastRun = field(default_factory=LastRun)


class File(Struct):
    name: str
    data: str | None = None


class Chart(Struct):
    files: list[File] | None = None
    values: Json | None = None


class Info(Struct):
    status: str = ""
    deleted: str = ""


class Revision(Struct):
    """Holds secret values, so no part of it may be shown."""

    info: Info
    namespace: str = ""
    manifest: str = ""
    hooks: list[StoredHook] = []
    chart: Chart = field(default_factory=Chart)
    config: Json | None = None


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
