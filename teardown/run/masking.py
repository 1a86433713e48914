"""Takes secret values out of what a hook has printed, as they are or in base64."""

import re
from base64 import b64decode, b64encode
from collections.abc import Iterable, Iterator
from contextlib import suppress

from msgspec import json
from msgspec.structs import replace

from teardown.analysis import workloads
from teardown.cluster.api import Api
from teardown.model import kinds
from teardown.model.actions import Hook
from teardown.model.causes import Cause
from teardown.model.errors import TeardownError
from teardown.model.objects import Obj

_SHORTEST = 6
_PIECE = 7  # As much of the shortest value as is the same wherever it starts.
_BASE64 = re.compile(r"[A-Za-z0-9+/]+=*")


async def mounted_values(api: Api, hooks: Iterable[Hook]) -> list[str]:
    """Those of the Secrets that the hooks use, which need not be the release's own."""
    runs = (Obj(h.ref, "", body=h.manifest.content) for h in hooks if workloads.is_workload(h.ref))
    values: list[str] = []
    for ref in {use.ref for run in runs for use in workloads.uses(run)}:
        with suppress(TeardownError):
            if ref.gk == kinds.SECRET and (secret := await api.raw(ref)):
                data = json.decode(secret).get("data") or {}
                values += (b64decode(each).decode(errors="replace") for each in data.values())
    return values


def masked(cause: Cause, values: Iterable[str]) -> Cause:
    lines = {line.strip() for value in values for line in (value, *value.splitlines())}
    secrets = sorted((line for line in lines if len(line) >= _SHORTEST), key=len, reverse=True)
    pieces = {piece for secret in secrets for text in _encodings(secret) for piece in _pieces(text)}

    def mask(text: str) -> str:
        for secret in secrets:
            text = text.replace(secret, "***")
        # By pieces, since base64 is often broken into lines.
        return _BASE64.sub(lambda m: m[0] if pieces.isdisjoint(_pieces(m[0])) else "***", text)

    def through(cause: Cause) -> Cause:
        causes = tuple(map(through, cause.causes))
        return replace(cause, evidence=tuple(map(mask, cause.evidence)), causes=causes)

    return through(cause)


def _encodings(value: str) -> Iterator[str]:
    """Inside a longer text, such as `user:password`, it can start at any place in a block."""
    data = value.encode(errors="replace")
    for shift in range(3):
        yield b64encode(bytes(shift) + data).decode()[shift + bool(shift) :]


def _pieces(text: str) -> Iterator[str]:
    return (text[at : at + _PIECE] for at in range(len(text) - _PIECE + 1))
