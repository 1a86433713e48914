"""Looks again just before a delete that takes others along: consent covers only what was shown."""

import asyncio
from collections.abc import Iterable

from teardown.analysis.provenance import is_cluster_made
from teardown.model import kinds, words
from teardown.model.actions import Gate, Mode
from teardown.model.conventions import was_installed
from teardown.model.events import Cause
from teardown.model.objects import Obj, Owner
from teardown.model.plan import Step
from teardown.run.removal import Remover
from teardown.run.state import Blocked, RunState


async def pass_gates(run: RunState, remover: Remover, step: Step, gates: tuple[Gate, ...]) -> None:
    if not gates or all(run.latest(item).terminating for item in step.removes):
        return
    namespaces = {gate.namespace for gate in gates if not gate.kind}
    places = {((gate.group, gate.kind), gate.namespace) for gate in gates if gate.kind}
    if namespaces:
        catalog = await run.api.discover()
        places.update(
            (kind.gk, namespace)
            for kind in catalog.stored(namespaced=True)
            for namespace in namespaces
        )
    lists = await asyncio.gather(*(run.list_again(*place) for place in run.worth_listing(places)))
    newcomers = {
        obj.uid: obj
        for found in lists
        for obj in found
        if (run.is_new(obj) or obj.uid in run.released)
        and not run.is_ours(obj.uid)
        and not is_cluster_made(obj)
    }
    ours = _ours(run, newcomers.values(), namespaces)
    if foreign := sorted(obj.ref for uid, obj in newcomers.items() if uid not in ours):
        held = words.describe([item.ref for item in step.removes])
        raise Blocked(
            Cause(
                "newcomer",
                f"Stopped before {held}: {words.describe(foreign)} appeared after the review. "
                "Run again to review it.",
                evidence=tuple(map(str, foreign[:5] if foreign[1:] else ())),
            )
        )
    # A namespace takes its own along, a live owner would rebuild them, and some CRDs must go first.
    crds_first = {
        k.gk
        for crd in run.context.selection.crds_first
        if (k := run.context.snapshot.catalog.defined_by(crd))
    }
    strays = [
        obj
        for obj in newcomers.values()
        if obj.ref.namespace not in namespaces
        and obj.ref.gk not in crds_first
        and all(owner.uid in run.gone for owner in obj.owners)
    ]
    await remover.remove_newcomers(step.id, strays, Mode.DELETE)


def _ours(run: RunState, newcomers: Iterable[Obj], namespaces: set[str]) -> set[str]:
    """Those that the plan's own objects made, directly or through one another."""
    rest = list(newcomers)
    ours: set[str] = set()

    def is_our_owner(obj: Obj, owner: Owner) -> bool:
        # From a stale cache, a Deployment's controller can make its ReplicaSet once more.
        remade = owner.gk == kinds.REPLICA_SET and owner.uid not in run.context.snapshot.by_uid
        planned = remade and run.context.snapshot.owner_ref(obj, owner) in run.context.reach
        return planned or run.is_ours(owner.uid) or owner.uid in ours

    def belongs(obj: Obj) -> bool:
        if run.context.reach.keep_policy.keep_reason(obj):
            return False
        if obj.owners and all(is_our_owner(obj, owner) for owner in obj.owners):
            return True
        # Controllers copy some things into every namespace, for as long as it exists.
        routine = run.origins.is_remade(obj) or (
            obj.ref.gk == kinds.LEASE and not was_installed(obj)
        )
        return obj.uid not in run.released and (
            (obj.ref.namespace in namespaces and (routine or bool(run.origins.makers(obj))))
            or run.origins.made_during_run(obj)
        )

    while found := {obj.uid for obj in rest if obj.uid not in ours and belongs(obj)}:
        ours |= found
    return ours
