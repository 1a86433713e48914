"""Takes secret values out of what a hook has printed, as they are or in base64."""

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
    forms = {form for line in lines if len(line) >= _SHORTEST for form in _forms(line)}
    return _masked(cause, sorted(forms, key=len, reverse=True))


def _forms(value: str) -> Iterator[str]:
    yield value
    data = value.encode(errors="replace")
    yield b64encode(data).decode()
    # Inside a longer text, such as `user:password`, it can start at any place in a block.
    for skipped in range(3):
        whole = data[skipped:][: (len(data) - skipped) // 3 * 3]
        encoded = b64encode(whole).decode()
        # `base64` breaks its output into lines.
        yield from (encoded[at : at + 76] for at in range(0, len(encoded) - 3, 76))


def _masked(cause: Cause, forms: list[str]) -> Cause:
    def mask(text: str) -> str:
        for form in forms:
            text = text.replace(form, "***")
        return text

    causes = tuple(_masked(each, forms) for each in cause.causes)
    return replace(cause, evidence=tuple(map(mask, cause.evidence)), causes=causes)
