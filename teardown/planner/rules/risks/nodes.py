"""Nodes that would go with something that owns them."""

from collections.abc import Iterator

from teardown.analysis import workloads
from teardown.model import kinds, words
from teardown.model.plan import Risk
from teardown.model.refs import Ref
from teardown.model.risks import RiskName
from teardown.model.snapshot import Check
from teardown.model.words import agree
from teardown.planner.context import PlanContext
from teardown.planner.findings import Finding
from teardown.planner.reach.keep_policy import KeptBy
from teardown.planner.rules.risks.common import keep


def owned_nodes(context: PlanContext) -> Iterator[Finding]:
    snapshot, reach = context.snapshot, context.reach
    owners = {
        ref: planned
        for ref, reason in reach.kept.items()
        if ref.gk == kinds.NODE and reason.by == KeptBy.PROTECTION
        if (planned := reach.planned_owners(snapshot.by_ref[ref]))
    }
    if not owners:
        return
    evicted = {
        (node, workloads.top(snapshot, pod).ref)
        for pod in snapshot.bodies(Check.USERS, kinds.WORKLOADS)
        if pod.ref.gk == kinds.POD and pod.ref not in reach and not pod.finished
        if (node := Ref(*kinds.NODE, "", pod.field("spec", "nodeName") or "")) in owners
    }
    idle = owners.keys() - {node for node, _ in evicted}
    ends = [*sorted(evicted), *((node,) for node in sorted(idle))]
    all_owners = {owner for planned in owners.values() for owner in planned}
    yield Risk(
        RiskName.PROTECTED,
        f"Deleting {words.describe(all_owners)} would take {words.describe(owners)} along, with "
        f"the Pods that run there. Nodes are never deleted: retire {agree(owners, 'it', 'them')} "
        "first, while the controller still runs.",
        tuple((*reach.chain(owners[end[0]][0]), *end) for end in ends),
        (keep(context, f"Leave {agree(owners, 'it', 'them')}", all_owners),),
    )
