"""Finds what would stop a run halfway, before the first write."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from teardown.model import words
from teardown.model.actions import Action
from teardown.model.plan import Risk
from teardown.model.refs import GroupKind, Ref
from teardown.model.risks import RiskName
from teardown.model.writes import writes
from teardown.planner.context import PlanContext
from teardown.planner.rules.risks.common import chains, keep


def missing_permissions(context: PlanContext, actions: Iterable[Action]) -> Iterator[Risk]:
    snapshot = context.snapshot
    places: dict[tuple[str, GroupKind, str], list[Ref]] = defaultdict(list)
    for verb, item, _ in (write for action in actions for write in writes(action)):
        if snapshot.catalog.get(item.ref.gk):
            places[verb, item.ref.gk, item.ref.namespace].append(item.ref)
    served = snapshot.catalog.kinds
    if refs := [
        r
        for (verb, gk, _), refs in places.items()
        for r in refs
        if verb == "delete" and verb not in served[gk].verbs
    ]:
        summary = f"The server has no way to delete {words.describe(refs)}."
        yield Risk(
            RiskName.FORBIDDEN, summary, chains(context, refs), (keep(context, "Leave that", refs),)
        )
    denied = {
        place: barred
        for place, refs in sorted(places.items())
        if not snapshot.may(*place)
        if (barred := [ref for ref in refs if not snapshot.may(*place, ref.name)])
    }
    wants = [
        f"{verb} {served[gk].resource}" + (f" in {namespace}" if namespace else "")
        for verb, gk, namespace in denied
    ]
    if wants:
        yield Risk(
            RiskName.FORBIDDEN,
            f"{snapshot.caller.user} may not {words.some(wants, 12)}. "
            "Get those permissions, or leave the objects with --keep.",
            tuple(sorted({(ref,) for refs in denied.values() for ref in refs})),
        )
