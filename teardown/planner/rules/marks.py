"""Chooses what to label before its owner goes, so that a rerun still finds it."""

from collections.abc import Container, Iterator

from teardown.analysis import cascade
from teardown.model import kinds
from teardown.model.refs import Ref
from teardown.planner.context import PlanContext
from teardown.planner.reach.reach import Entry, Why


def marks(context: PlanContext, orphaning: Container[Ref]) -> Iterator[tuple[Ref, Ref]]:
    """Pairs of a deletion, and an object that the same arguments would not find after it."""
    ownership = context.ownership
    for ref, entry in context.reach.entries.items():
        if entry.via and entry.via in context.reach:
            roots = ownership.roots(ref if ref in ownership.collecting_owners else entry.via)
            is_orphaned = entry.why == Why.DEPENDENT and entry.via in orphaning
            if not _is_findable(context, entry) or (
                is_orphaned and not context.selection.picks.get(ref)
            ):
                yield from ((root, ref) for root in roots)


def _is_findable(context: PlanContext, entry: Entry) -> bool:
    ref, selection = entry.obj.ref, context.selection
    kind = context.snapshot.catalog.kinds[ref.gk]
    # A namespace or CRD goes after what it holds.
    if any(selection.picks.get(r) for r in (ref, kinds.namespace_ref(ref.namespace), kind.crd)):
        return True
    if entry.why not in (Why.DEPENDENT, Why.ALONG, Why.LEFTOVER) or ref.gk in kinds.REGISTRATIONS:
        return True
    *_, grandparent, parent, _ = None, *context.reach.chain(ref)
    served = context.snapshot.catalog.get(parent.gk) if parent in selection.resolved else None
    if parent in selection.repeatable and not (served and served.crd in context.reach):
        return entry.why == Why.DEPENDENT or ref.gk in cascade.STORES
    # The name of its ReplicaSet ties a Pod to its Deployment.
    is_replica = ref.gk == kinds.POD and "pod-template-hash" in entry.obj.labels
    return bool(
        is_replica and grandparent in selection.repeatable and grandparent.gk == kinds.DEPLOYMENT
    )
