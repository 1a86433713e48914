"""Targets that match nothing, or cannot go."""

from collections.abc import Iterable, Iterator

from teardown.analysis import workloads
from teardown.model import kinds, words
from teardown.model.plan import Remedy, Risk
from teardown.model.refs import Ref
from teardown.model.risks import RiskName
from teardown.model.snapshot import EVERYWHERE, Check, Listing
from teardown.model.words import agree
from teardown.planner.context import PlanContext
from teardown.planner.findings import Finding, Note, Unmatched
from teardown.planner.reach.keep_policy import KeptBy
from teardown.planner.reach.picks import Source
from teardown.planner.rules.risks.common import keep

_MOST_SOUGHT = 8


def named_but_staying(context: PlanContext) -> Iterator[Finding]:
    """Exit 0 means gone, so a named object may stay only because the user said so."""
    for ref, reason in sorted(context.reach.kept.items()):
        if context.selection.picks.get(ref) != Source.NAMED or reason.by == KeptBy.FLAG:
            continue
        detail = (
            reason.text if reason.ref == ref else f"would take {reason.ref} along, {reason.text}"
        )
        if reason.by == KeptBy.PROTECTION:
            yield Risk(RiskName.PROTECTED, f"{ref} is never deleted: {detail}.")
        else:
            purge = [] if context.options.purge else [Remedy("Delete it anyway", ("--purge",))]
            remedies = (*purge, keep(context, "Leave it", [ref]))
            yield Risk(
                RiskName.KEPT, f"{ref} was named, but has to stay: {detail}.", remedies=remedies
            )


def misspelt_keeps(context: PlanContext) -> Iterator[Finding]:
    """A typo in a name would delete just what it was meant to save."""
    for pattern in context.selection.keep_patterns:
        going = sorted(obj.ref.name for obj in context.reach.of(pattern.gk))
        names = {obj.ref.name for obj in context.snapshot.known(pattern.gk)}
        if pattern.name and going and pattern.name not in names:
            yield Risk(
                RiskName.KEEP_UNMATCHED,
                f"--keep {pattern.text} matches nothing, and the plan deletes others of that kind: "
                f"{words.some(going)}. Correct the name, or leave the option out.",
            )


def unmatched_targets(context: PlanContext) -> Iterator[Finding]:
    for target in context.selection.targets:
        if any(ref in context.snapshot.by_ref for ref in target.refs):
            continue
        placed = _near_match(context, target.placed)
        hint = target.hint or placed or _near_match(context, target.refs)
        yield Unmatched(f"Nothing matches {target.description}. {hint}".strip())
        if (placed or target.is_elsewhere) and not context.selection.namespace_chosen:
            summary = "Nothing chose a namespace, and the target is in another. Say which with -n."
            yield Risk(RiskName.NAMESPACE, summary)


def misplaced_manifest(placed: set[Ref], was_told: bool, context: PlanContext) -> Iterator[Finding]:
    """`placed` name no namespace. Sought in the wrong one, they would be left without the rest."""
    if not context.reach.entries or any(ref in context.snapshot.by_ref for ref in placed):
        return
    if hint := _near_match(context, placed):
        text = (
            f"The manifest gives no namespace for {words.describe(placed)}, "
            f"and none is in {min(placed).namespace}. {hint}"
        )
        yield Note(text) if was_told else Risk(RiskName.NAMESPACE, f"{text} Say which with -n.")


def _near_match(context: PlanContext, refs: Iterable[Ref]) -> str:
    snapshot = context.snapshot
    served = sorted(ref for ref in refs if ref.namespace and snapshot.catalog.get(ref.gk))
    for ref in [] if snapshot.wanted else served[:_MOST_SOUGHT]:
        snapshot.ask(Listing(ref.gk, EVERYWHERE, fields=f"metadata.name={ref.name}"))
        if found := sorted(
            o.ref.namespace for o in snapshot.known(ref.gk) if o.ref.name == ref.name
        ):
            return f"There is a {ref.kind} {ref.name} in namespace {words.some(found)}."
    return ""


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
