"""Looks again at what an owner would take along, since the collector asks nobody."""

import asyncio
from collections import defaultdict
from collections.abc import Iterator

from teardown.analysis.graphs import closure
from teardown.analysis.provenance import is_cluster_made
from teardown.model import kinds, words
from teardown.model.actions import Mode, Remove
from teardown.model.events import Cause
from teardown.model.objects import Obj
from teardown.model.refs import GroupKind
from teardown.run.state import Blocked, RunState

# Listing every kind before every delete would cost too much. These run, or hold data.
_OF_CUSTOM_OWNERS = (*kinds.WORKLOADS, kinds.CLAIM, kinds.SECRET)
_OF_WORKLOADS = {
    kinds.DEPLOYMENT: (kinds.REPLICA_SET,),
    kinds.CRON_JOB: (kinds.JOB,),
    kinds.STATEFUL_SET: (kinds.POD, kinds.CLAIM),
}


async def check_descendants(run: RunState, action: Remove) -> None:
    """Stops for those that the review's consent does not cover, and notes the other late ones."""
    if action.mode != Mode.DELETE or run.keeps_all_dependents(action):
        return
    owners = [obj for obj in map(run.latest, action.items) if not obj.terminating]
    family = _reviewed_family(run, owners)
    places = _places(run, owners, family)
    lists = await asyncio.gather(*(run.list_again(*place) for place in places))
    cut = {item.uid for item in action.detach}
    found = [obj for objs in lists for obj in objs if obj.uid not in cut and obj.owners]
    doubts: dict[str, list[Obj]] = defaultdict(list)
    for obj in _taken_along(run, family, found):
        if doubt := _doubt(run, obj):
            doubts[doubt].append(obj)
        elif run.is_new(obj):
            for owner in obj.owners:
                run.late_dependents[owner.uid][obj.uid] = obj
    if doubts:
        held = words.describe([obj.ref for obj in owners])
        raise Blocked(
            *(
                Cause(
                    "newcomer",
                    f"Stopped before {held}, which would now take "
                    f"{words.describe([obj.ref for obj in objs])} along ({doubt}). "
                    "Run again to review it.",
                )
                for doubt, objs in doubts.items()
            )
        )


def _reviewed_family(run: RunState, owners: list[Obj]) -> list[Obj]:
    snapshot = run.context.snapshot
    uids = closure(
        [obj.uid for obj in owners],
        lambda uid: (obj.uid for obj in snapshot.dependents(uid) if run.is_ours(obj.uid)),
    )
    return [snapshot.by_uid[uid] for uid in uids]


def _places(run: RunState, owners: list[Obj], family: list[Obj]) -> set[tuple[GroupKind, str]]:
    snapshot, roots = run.context.snapshot, {obj.uid for obj in owners}
    kept = [pattern.gk for pattern in run.context.selection.keep_patterns]
    places: set[tuple[GroupKind, str]] = set()
    for gk, namespace, is_root in {(o.ref.gk, o.ref.namespace, o.uid in roots) for o in family}:
        likely = _OF_CUSTOM_OWNERS if kinds.is_custom(gk[0]) else _OF_WORKLOADS.get(gk, ())
        looked_for = (*likely, *(kept if likely else ()), *(() if is_root else (gk,)))
        for kind in filter(None, map(snapshot.catalog.get, looked_for)):
            places.add((kind.gk, namespace if kind.namespaced else ""))
    return run.worth_listing(places)


def _taken_along(run: RunState, family: list[Obj], found: list[Obj]) -> Iterator[Obj]:
    """Those of `found` that descend from the family, and have no owner that stays."""
    going = {obj.uid for obj in family}
    while taken := {
        obj.uid: obj
        for obj in found
        if any(owner.uid in going for owner in obj.owners)
        and all(owner.uid in going or run.is_ours(owner.uid) for owner in obj.owners)
    }:
        yield from (obj for obj in taken.values() if not is_cluster_made(obj))
        going.update(taken)
        found = [obj for obj in found if obj.uid not in taken]


def _doubt(run: RunState, obj: Obj) -> str | None:
    if obj.terminating:
        return None
    if reason := run.context.reach.keep_policy.keep_reason(obj):
        return reason
    if run.is_ours(obj.uid):
        return None
    if not run.is_new(obj):
        return "adopted since the review"
    is_ephemeral = all(owner.gk == kinds.POD for owner in obj.owners)
    return (
        "a claim made since the review" if obj.ref.gk == kinds.CLAIM and not is_ephemeral else None
    )
