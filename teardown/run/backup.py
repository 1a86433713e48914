"""`--backup`: saves what a plan removes, before the first write."""

import asyncio
import os
from collections import defaultdict
from datetime import UTC, datetime
from pathlib import Path

from msgspec import json

from teardown.cluster.api import Api
from teardown.model import kinds
from teardown.model.actions import Item
from teardown.model.errors import Refused, TeardownError
from teardown.model.objects import Json
from teardown.model.refs import GroupKind, Ref
from teardown.model.snapshot import EVERYWHERE, Snapshot
from teardown.run.judge import Judge
from teardown.run.restorable import REBUILT, SECTIONS, Command, restorable, section, volumes_to_free

# Listing pays once the plan takes this share of what the list would return.
_WORTH_A_LIST = 0.2
_FEW = 8


async def back_up(judge: Judge, folder: Path) -> list[Command]:
    """Returns the commands that restore it, in order. An earlier run's files are never touched."""
    by_kind: dict[GroupKind, list[Item]] = defaultdict(list)
    for item in judge.plan.items():
        by_kind[item.ref.gk].append(item)
    api, snapshot = judge.survey.api, judge.review.snapshot
    try:
        found = await asyncio.gather(*(_read(api, snapshot, items) for items in by_kind.values()))
        objects = {ref: live for part in found for ref, live in part.items()}
        freeing = list(volumes_to_free(objects))
        files = _write(folder, _sections(objects))
    except (TeardownError, OSError) as error:
        raise Refused(f"The backup to {folder} failed, so nothing was deleted: {error}") from None
    # One command for each file, since kubectl must see a CRD served before its instances.
    return [*freeing, *(("kubectl", "apply", "--server-side", f"--filename={f}") for f in files)]


async def _read(api: Api, snapshot: Snapshot, items: list[Item]) -> dict[Ref, Json]:
    gk, namespaces = items[0].ref.gk, {item.ref.namespace for item in items}
    scope = namespaces.pop() if len(namespaces) == 1 else EVERYWHERE
    crowd = max(_FEW, _WORTH_A_LIST * len(snapshot.known(gk, scope)))
    if len(items) > crowd and snapshot.covers(gk, scope):
        documents = await api.documents(gk, scope)
    else:
        replies = await asyncio.gather(*(api.raw(item.ref) for item in items))
        documents = [json.decode(reply) for reply in replies if reply]
    wanted = {item.id for item in items}
    found: dict[Ref, Json] = {}
    for live in documents:
        metadata = live["metadata"]
        ref = Ref(*gk, metadata.get("namespace", ""), metadata["name"])
        found |= {ref: live} if (ref, metadata.get("uid", "")) in wanted else {}
    return found


def _sections(objects: dict[Ref, Json]) -> dict[str, list[Json]]:
    going = {live["metadata"].get("uid") for live in objects.values()}
    places = {ref: section(ref, live, going) for ref, live in objects.items()}
    wiped = {ref.name for ref in places if ref.gk == kinds.VOLUME and places[ref] == REBUILT}
    sections = defaultdict(list)
    for ref in sorted(objects, key=lambda ref: (ref.gk in (kinds.SECRET, *kinds.BINDINGS), ref)):
        live = objects[ref]
        kept_whole = places[ref] == REBUILT
        sections[places[ref]].append(live if kept_whole else restorable(ref, live, going, wiped))
    return sections


def _write(folder: Path, sections: dict[str, list[Json]]) -> list[Path]:
    folder.mkdir(0o700, parents=True, exist_ok=True)
    stamp = datetime.now(UTC).strftime("%Y%m%dT%H%M%S.%fZ")
    names = {name: f"{stamp}-{number}-{name}.json" for number, name in enumerate(SECTIONS, 1)}
    # Given the folder, kubectl passes over a file with this ending.
    names[REBUILT] = f"{stamp}-{REBUILT}.txt"
    for name, documents in sections.items():
        listed = {"apiVersion": "v1", "kind": "List", "items": documents}
        descriptor = os.open(folder / names[name], os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
        with os.fdopen(descriptor, "wb") as file:
            file.write(json.format(json.encode(listed)))
            file.flush()
            os.fsync(descriptor)
    return [folder / names[name] for name in SECTIONS if name in sections]
