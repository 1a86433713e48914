"""The caller's own credentials, which go after everything else has been verified."""

from collections import defaultdict
from collections.abc import Iterator

from teardown.analysis import rbac, workloads
from teardown.analysis.graphs import closure
from teardown.model import kinds
from teardown.model.actions import Anchor, Handover
from teardown.model.refs import Ref
from teardown.planner.context import Scene


def handover(scene: Scene) -> Handover | None:
    refs = closure(_own_access(scene), lambda ref: _goes_with(scene, ref))
    if not refs:
        return None
    tops = sorted(
        ref
        for ref in refs
        if kinds.namespace_ref(ref.namespace) not in refs
        and not refs.intersection(scene.ownership.carriers.get(ref, ()))
    )
    return Handover(
        tuple(_anchors(scene, tops)),
        items=scene.items(refs),
        includes_own_pod=bool(refs & scene.own_workloads),
    )


def _own_access(scene: Scene) -> set[Ref]:
    caller, reach = scene.snapshot.caller, scene.reach
    account = rbac.account_of_user(caller.user)
    found = {*scene.own_workloads, *([account] if account else [])}
    if account and account.name == "default":
        found.add(kinds.namespace_ref(account.namespace))
    found.intersection_update(reach.entries)
    granting = reach.of(*kinds.BINDINGS, *kinds.ROLES)
    if not granting or (not found and "system:masters" in caller.groups):
        return found

    homes = {"", *(ref.namespace for ref in reach.entries)}
    mine = [b for home in homes for b in scene.access.bindings_in(home) if rbac.binds(b, caller)]
    for binding in mine:
        lasting = not binding.ref.namespace and binding.ref not in reach
        if lasting and rbac.role_ref(binding).name == "cluster-admin":
            return found
    parts = (ref for binding in mine for ref in (binding.ref, *scene.access.roles(binding)))
    return found | {ref for ref in parts if ref in reach}


def _goes_with(scene: Scene, ref: Ref) -> Iterator[Ref]:
    obj = scene.reach.entries[ref].obj
    found = {kinds.namespace_ref(ref.namespace)}
    if ref.gk == kinds.NAMESPACE:
        found.update(record for record, home in scene.ownership.awaited.items() if home == ref)
    else:
        found.update(dependent.ref for dependent in scene.snapshot.dependents(obj.uid))
    if workloads.is_workload(ref):
        found |= scene.parts(scene.snapshot.detailed([obj])[0])
    if ref.gk == kinds.ACCOUNT:
        found.update(
            s.ref for s in scene.reach.of(kinds.SECRET) if scene.reach.entries[s.ref].via == ref
        )
    return filter(scene.reach.__contains__, found)


def _anchors(scene: Scene, tops: list[Ref]) -> Iterator[Anchor]:
    """One object to own the rest. Only a cluster-scoped one can own across namespaces."""
    anywhere = any(not ref.namespace for ref in tops)
    groups: dict[str, list[Ref]] = defaultdict(list)
    for ref in tops:
        groups["" if anywhere else ref.namespace].append(ref)
    account = rbac.account_of_user(scene.snapshot.caller.user)
    for _, refs in sorted(groups.items(), key=lambda group: account in group[1]):
        anchor = min(refs, key=lambda r: (bool(r.namespace), r.gk not in kinds.BINDINGS, r))
        yield Anchor(scene.items([anchor])[0], scene.items(set(refs) - {anchor}))
