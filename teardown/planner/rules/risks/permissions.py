"""Finds missing permissions before the first write, rather than halfway through."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from teardown.model import words
from teardown.model.actions import Action, Handover, Mode, Patch, RemoveFinalizers, Run, Stop
from teardown.model.plan import Risk
from teardown.model.refs import GroupKind, Ref
from teardown.planner.context import PlanContext

Write = tuple[str, Ref]


def missing_permissions(context: PlanContext, actions: Iterable[Action]) -> Risk | None:
    snapshot = context.snapshot
    if snapshot.is_admin():
        return None
    places: dict[tuple[str, GroupKind, str], list[Ref]] = defaultdict(list)
    for verb, ref in _writes(context, list(actions)):
        places[verb, ref.gk, ref.namespace].append(ref)
    denied = {
        place: barred
        for place, refs in sorted(places.items())
        if snapshot.catalog.get(place[1]) and not snapshot.may(*place)
        if (barred := [ref for ref in refs if not snapshot.may(*place, ref.name)])
    }
    if not denied:
        return None
    wants = [
        f"{verb} {snapshot.catalog.kinds[gk].resource}" + (f" in {namespace}" if namespace else "")
        for verb, gk, namespace in denied
    ]
    return Risk(
        "forbidden",
        f"{snapshot.caller.user} may not {words.some(wants, 12)}. "
        "Get those permissions, or leave the objects with --keep.",
        tuple(sorted({(ref,) for refs in denied.values() for ref in refs})),
    )


def _writes(context: PlanContext, actions: list[Action]) -> Iterator[Write]:
    handed_over = {item.ref for a in actions if isinstance(a, Handover) for item in a.items}
    # The collector deletes dependents for a user who may not.
    for ref, entry in context.reach.entries.items():
        by_us = context.ownership.mode(entry) == Mode.DELETE and not entry.obj.terminating
        if by_us and ref not in handed_over:
            yield "delete", ref
    for dependents in context.ownership.cuts().values():
        yield from (("patch", ref) for ref in dependents)
    for action in actions:
        match action:
            case Patch() | RemoveFinalizers() | Stop():
                yield from (("patch", item.ref) for item in action.items)
            case Run():
                yield from (("create", hook.ref) for hook in action.hooks if not action.done)
                yield from (("delete", h.ref) for h in action.hooks if h.delete_on_success)
                yield from (("delete", ref) for ref in action.leftovers)
                yield from (("patch", item.ref) for item in action.items)
            case Handover():
                for anchor in action.anchors:
                    yield "delete", anchor.item.ref
                    yield from (("patch", item.ref) for item in anchor.adopts)
