"""The caller's own credentials, which go after everything else has been verified."""

from collections import defaultdict
from collections.abc import Iterator

from teardown.analysis import rbac, workloads
from teardown.analysis.graphs import closure
from teardown.model import kinds
from teardown.model.actions import Anchor, Handover
from teardown.model.refs import Ref
from teardown.model.snapshot import Check
from teardown.planner.context import PlanContext


def handover(context: PlanContext) -> Handover | None:
    refs = closure(_own_access(context), lambda ref: _goes_with(context, ref))
    if not refs:
        return None
    tops = sorted(
        ref
        for ref in refs
        if kinds.namespace_ref(ref.namespace) not in refs
        and not refs.intersection(context.ownership.collecting_owners.get(ref, ()))
    )
    return Handover(
        tuple(_anchors(context, tops)),
        items=context.items(refs),
        includes_own_pod=bool(refs & context.own_workloads),
    )


def _own_access(context: PlanContext) -> set[Ref]:
    caller, reach = context.snapshot.caller, context.reach
    account = rbac.account_of_user(caller.user)
    found = {*context.own_workloads, *([account] if account else [])}
    if account and account.name == "default":
        found.add(kinds.namespace_ref(account.namespace))
    found.intersection_update(reach.entries)
    granting = reach.of(*kinds.BINDINGS, *kinds.ROLES)
    if not granting or (not found and "system:masters" in caller.groups):
        return found

    namespaces = {"", *(ref.namespace for ref in reach.entries)}
    mine = [
        b
        for namespace in namespaces
        for b in context.rbac.bindings_in(namespace)
        if rbac.binds(b, caller)
    ]
    for binding in mine:
        lasting = not binding.ref.namespace and binding.ref not in reach
        if lasting and rbac.role_ref(binding).name == "cluster-admin":
            return found
    parts = (ref for binding in mine for ref in (binding.ref, *context.rbac.roles(binding)))
    return found | {ref for ref in parts if ref in reach}


def _goes_with(context: PlanContext, ref: Ref) -> Iterator[Ref]:
    obj = context.reach.entries[ref].obj
    found = {kinds.namespace_ref(ref.namespace)}
    if ref.gk == kinds.NAMESPACE:
        found.update(
            record for record, namespace in context.ownership.awaited.items() if namespace == ref
        )
    else:
        found.update(dependent.ref for dependent in context.snapshot.dependents(obj))
    if workloads.is_workload(ref):
        found |= context.parts(context.snapshot.detailed(Check.ORDER, [obj])[0])
    if ref.gk == kinds.ACCOUNT:
        found.update(
            s.ref for s in context.reach.of(kinds.SECRET) if context.reach.entries[s.ref].via == ref
        )
    return filter(context.reach.__contains__, found)


def _anchors(context: PlanContext, tops: list[Ref]) -> Iterator[Anchor]:
    """One object to own the rest. Only a cluster-scoped one can own across namespaces."""
    anywhere = any(not ref.namespace for ref in tops)
    groups: dict[str, list[Ref]] = defaultdict(list)
    for ref in tops:
        groups["" if anywhere else ref.namespace].append(ref)
    account = rbac.account_of_user(context.snapshot.caller.user)
    for _, refs in sorted(groups.items(), key=lambda group: account in group[1]):
        anchor = min(refs, key=lambda r: (bool(r.namespace), r.gk not in kinds.BINDINGS, r))
        yield Anchor(context.items([anchor])[0], context.items(set(refs) - {anchor}))
