"""Finds and decodes the Secrets or ConfigMaps in which Helm stores a release's revisions."""

import asyncio
import gzip
import zlib
from base64 import b64decode
from difflib import get_close_matches

import msgspec
from msgspec import Struct

from teardown.cluster.api import Api
from teardown.cluster.survey import Survey
from teardown.model import kinds, words
from teardown.model.errors import TeardownError
from teardown.model.objects import Obj
from teardown.model.snapshot import EVERYWHERE
from teardown.targets.helm.revisions import Revision

_STORES = (kinds.SECRET, kinds.CONFIG_MAP)


class _Record(Struct):
    data: dict[str, str]


def _number(record: Obj) -> int | None:
    stem, _, number = record.ref.name.rpartition(".v")
    named = stem == f"sh.helm.release.v1.{record.labels.get('name')}"
    is_record = named and record.labels.get("owner") == "helm" and number.isdecimal()
    return int(number) if is_record else None


def _records(survey: Survey, store: tuple[str, str], namespace: str) -> list[Obj]:
    numbered = {obj.ref: (_number(obj), obj) for obj in survey.snapshot.known(store, namespace)}
    return [obj for number, obj in sorted(numbered.values(), key=lambda n: n[0] or 0) if number]


async def find_histories(survey: Survey, name: str, namespace: str) -> list[list[Obj]]:
    """The release's records, oldest first, for each storage driver that has any."""
    failures = await survey.settle(lambda s: [s.unlisted(store, namespace) for store in _STORES])
    histories = [
        history
        for store in _STORES
        if (history := [r for r in _records(survey, store, namespace) if r.labels["name"] == name])
    ]
    if not histories and (failure := next(filter(None, failures), None)):
        raise TeardownError(
            f"Cannot tell whether Helm release {namespace}/{name} exists: {failure.message}. "
            "Helm keeps its records in Secrets or ConfigMaps; get permission to list both."
        )
    return histories


async def near_match(survey: Survey, name: str, namespace: str) -> tuple[str, bool]:
    """A hint, and whether the release is in another namespace."""
    selector = f"owner=helm,name={name}"
    await survey.settle(lambda s: [s.search(store, EVERYWHERE, selector) for store in _STORES])
    found = (record for store in _STORES for record in _records(survey, store, EVERYWHERE))
    if elsewhere := sorted({r.ref.namespace for r in found if r.labels["name"] == name}):
        return f"There is a release {name} in namespace {words.some(elsewhere)}.", True
    names = {r.labels["name"] for store in _STORES for r in _records(survey, store, namespace)}
    close = get_close_matches(name, sorted(names), 1, 0.75)
    return f"There is a release {close[0]}." if close else "", False


async def read_live_revisions(api: Api, history: list[Obj]) -> list[Revision]:
    """Those that may have objects in the cluster, newest first. None, if the release has gone."""
    statuses = [record.labels.get("status") for record in history]
    # What an upgrade or rollback replaces is gone only if it succeeded.
    live = [
        record
        for record, status, successor in zip(history, statuses, [*statuses[1:], None], strict=True)
        if status != "superseded" or successor not in ("superseded", "deployed")
    ]
    revisions = await asyncio.gather(*(_read(api, record) for record in reversed(live)))
    return [revision for revision in revisions if revision] if revisions[0] else []


async def _read(api: Api, record: Obj) -> Revision | None:
    if (reply := await api.raw(record.ref)) is None:
        return None
    try:
        payload = b64decode(msgspec.json.decode(reply, type=_Record).data["release"])
        if record.ref.gk == kinds.SECRET:
            payload = b64decode(payload)
        return msgspec.json.decode(gzip.decompress(payload), type=Revision)
    except (msgspec.DecodeError, KeyError, ValueError, OSError, EOFError, zlib.error):
        # The decoder's own message could quote a stored value.
        raise TeardownError(
            f"{record.ref} is not a readable Helm record. Remove the release's objects with -l or "
            f"-f, and its records with -l owner=helm,name={record.labels['name']}."
        ) from None
