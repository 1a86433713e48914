"""Which deletions set off which others."""

from collections import defaultdict

from teardown.analysis import cascade, registrations
from teardown.analysis.graphs import components
from teardown.model import kinds
from teardown.model.actions import Mode
from teardown.model.objects import Obj
from teardown.model.refs import Ref
from teardown.planner.reach.picks import Source
from teardown.planner.reach.reach import Entry, Reach, Why


class Ownership:
    """Which planned objects the collector takes with their owners, and which must be deleted."""

    def __init__(self, reach: Reach) -> None:
        self._reach = reach
        self.awaited: dict[Ref, Ref] = self._find_awaited()
        self.owners: dict[Ref, list[Ref]] = {}
        self.collecting_owners: dict[Ref, list[Ref]] = {}
        self.owner_cycles: dict[
            Ref, Ref
        ] = {}  # Objects that own each other, each with the first of them.
        self._roots: dict[Ref, frozenset[Ref]] = {}

        for ref, entry in reach.entries.items():
            if entry.obj.owners and (owners := self._ordering_owners(entry.obj)):
                self.owners[ref] = owners
        self.owners |= {ref: [carrier] for ref, carrier in self.awaited.items()}
        for component in components(self.owners):
            ref = component[0]
            if len(component) > 1:
                self.owner_cycles |= dict.fromkeys(component, min(component))
            elif ref in self.owners and (ref in self.awaited or self._is_collected(ref)):
                self.collecting_owners[ref] = self.owners[ref]
                self._roots[ref] = frozenset().union(*map(self.roots, self.owners[ref]))

    def roots(self, ref: Ref) -> frozenset[Ref]:
        return self._roots.get(ref) or frozenset([ref])

    def mode(self, entry: Entry) -> Mode:
        ref = entry.obj.ref
        if ref in self.awaited or entry.why in (Why.STOPPING, Why.ALONG):
            return Mode.AWAIT
        if not entry.obj.owners or ref in self.owner_cycles or self._is_firmly_picked(ref):
            return Mode.DELETE
        ownerless = ref not in self.owners and self._reach.is_garbage(entry.obj)
        return Mode.OWNED if ref in self.collecting_owners or ownerless else Mode.DELETE

    def cuts(self) -> dict[Ref, list[Ref]]:
        """Dependents that must be cut loose in time, listed under each owner that goes."""
        reach, cuts = self._reach, defaultdict(list)
        for ref in sorted({*reach.kept, *reach.selection.detached.intersection(reach.entries)}):
            for owner in reach.planned_owners(reach.snapshot.by_ref[ref]):
                cuts[owner].append(ref)
        return cuts

    def _is_firmly_picked(self, ref: Ref) -> bool:
        return self._reach.selection.picks.get(ref, Source.REMNANT) >= Source.LISTED

    def _is_static_volume(self, obj: Obj) -> bool:
        """One from a manifest has no provisioner to delete it, whatever its reclaim policy."""
        is_listed = obj.ref.gk == kinds.VOLUME and self._is_firmly_picked(obj.ref)
        return is_listed and "pv.kubernetes.io/provisioned-by" not in obj.annotations

    def _find_awaited(self) -> dict[Ref, Ref]:
        reach = self._reach
        first = [crd for crd in reach.of(kinds.CRD) if crd.ref in reach.selection.crds_first]
        awaited = {
            held.ref: holder.ref
            for holder in (*reach.of(*cascade.BINDINGS, kinds.SERVICE), *first)
            for held in cascade.held_by(reach.snapshot, holder)
            if held.ref in reach and not self._is_static_volume(held)
        }
        along = (entry for entry in reach.entries.values() if entry.why == Why.ALONG)
        awaited |= {entry.obj.ref: entry.via for entry in along if entry.via and entry.via in reach}
        for record in reach.selection.records:
            if record in reach and (namespace := kinds.namespace_ref(record.namespace)) in reach:
                awaited[record] = namespace
        return awaited

    def _ordering_owners(self, obj: Obj) -> list[Ref]:
        """Owners that go first. What holds an object, or is blocked by it, cannot."""
        snapshot = self._reach.snapshot
        if obj.ref.gk in kinds.REGISTRATIONS and registrations.is_dead(snapshot, obj):
            return []
        kind = snapshot.catalog.get(obj.ref.gk)
        holders = (obj.ref, kinds.namespace_ref(obj.ref.namespace), kind.crd if kind else None)
        return [owner for owner in self._reach.planned_owners(obj) if owner not in holders]

    def _is_collected(self, ref: Ref) -> bool:
        """Whether the collector takes the object as soon as its planned owners have gone."""
        reach = self._reach
        obj = reach.entries[ref].obj
        if ref in reach.selection.detached:
            return False
        return all(
            ((live := reach.snapshot.owner(owner)) and live.ref in reach)
            or reach.snapshot.owner_is_gone(obj, owner)
            for owner in obj.owners
        )
