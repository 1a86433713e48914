"""Works out everything that will disappear."""

from collections.abc import Callable, Collection, Container, Iterable, Iterator, Mapping
from enum import Enum, auto
from typing import NamedTuple

from msgspec import Struct

from teardown.analysis import cascade
from teardown.analysis.provenance import is_cluster_made
from teardown.model import kinds
from teardown.model.actions import Gate
from teardown.model.objects import Obj, by_ref
from teardown.model.refs import GroupKind, Ref
from teardown.model.request import Options
from teardown.model.snapshot import EVERYWHERE, Check, Snapshot
from teardown.planner.reach.keep_policy import KeepPolicy, KeepReason
from teardown.planner.reach.picks import Picks, Source


class Why(Enum):
    TARGET = auto()
    DEPENDENT = auto()
    LEFTOVER = auto()  # Belongs to the target, though no live reference says so.
    STOPPING = auto()  # A Pod on its way out, which still uses something in the plan.
    ALONG = auto()  # The cluster deletes it with another object, as a volume with its claim.
    INSTANCE = auto()  # Reached only through its CRD.
    CONTENT = auto()  # Reached only through a namespace that was not named.


class Entry(Struct, gc=False):
    obj: Obj
    why: Why
    via: Ref | None = None


class Focus(NamedTuple):
    """Makes a reach start from some objects of a running plan, and not from the picks."""

    uids: Mapping[Ref, str]
    leaving: Container[str]  # The UIDs of the whole plan. No such owner keeps a dependent.
    shown: Collection[Ref]
    is_new: Callable[[Obj], bool]
    gates: Collection[Gate] = ()
    are_gone: bool = False  # They have been deleted, so even a namesake is of interest.


Extension = Callable[["Reach"], Iterable[Entry]]


class Reach:
    """`entries` go, and `kept` stay. Each extension finds more that belongs to what goes."""

    def __init__(
        self,
        snapshot: Snapshot,
        selection: Picks,
        options: Options,
        extensions: Collection[Extension],
        focus: Focus | None = None,
    ) -> None:
        self.snapshot = snapshot
        self.selection = selection
        self.options = options
        self.focus = focus
        self.picks = dict.fromkeys(focus.uids, Source.LISTED) if focus else selection.picks
        self.keep_policy = KeepPolicy(snapshot, selection, options)
        self.entries: dict[Ref, Entry] = {}
        self.kept: dict[Ref, KeepReason] = {}
        self.shared: dict[Ref, Ref] = {}  # Dependents that stay, and the owner that keeps each.
        self._by_kind: dict[GroupKind, list[Obj]] = {}
        self._hopeful: list[Obj] = []
        self._opened: set[Ref] = set()

        if focus and focus.are_gone:
            self._survey_places(self.picks)
        else:
            self._survey_around(self.picks)
        self._take_picks()
        # The target's own things come first, so that they are not mistaken for someone else's.
        passes = (Reach._named_contents, Reach._dependents, *extensions, Reach._held, Reach._gated)
        while any(self._take(list(find(self))) for find in passes):
            pass
        self._survey_around(self.entries)
        self._ask_for_late_owners()

    def __contains__(self, ref: object) -> bool:
        return ref in self.entries

    def of(self, *gks: GroupKind) -> list[Obj]:
        return [obj for gk in gks for obj in self._by_kind.get(gk, ())]

    def kinds(self) -> list[GroupKind]:
        return sorted(self._by_kind)

    def goes(self, ref: Ref) -> bool:
        """With a focus, the entries are only a part of the plan."""
        return ref in self or bool(self.focus and ref in self.focus.shown)

    def is_removed(self, ref: Ref) -> bool:
        """In the plan, or chosen by the target and gone already."""
        return (ref in self.picks and ref not in self.snapshot.by_ref) or ref in self.entries

    def removes_any(self, *gks: GroupKind) -> bool:
        return bool(self.of(*gks)) or any(ref.gk in gks for ref in self.picks)

    def chain(self, ref: Ref) -> tuple[Ref, ...]:
        """The path from the target to an object."""
        path = [ref]
        while (entry := self.entries.get(path[-1])) and entry.via:
            path.append(entry.via)
        return tuple(reversed(path))

    def _survey_around(self, refs: Collection[Ref]) -> None:
        """Lists wherever a dependent of these objects could be."""
        snapshot, namespaces = self.snapshot, {ref.namespace for ref in refs}
        anywhere = EVERYWHERE in namespaces
        namespaces.discard(EVERYWHERE)
        if not self.focus:  # Rules will read these next, and asking now saves them a round trip.
            for namespace in {ref.namespace for ref in refs if ref.gk in kinds.WORKLOADS}:
                snapshot.bodies(Check.HINT, (*kinds.WORKLOADS, kinds.LEASE), namespace)
            for crd in (ref for ref in refs if ref.gk == kinds.CRD):
                snapshot.lookup(crd)
        for kind in snapshot.catalog.stored() if refs else ():
            if kind.namespaced:
                scopes = namespaces
                if anywhere:
                    unseen = snapshot.unlisted(kind.gk, EVERYWHERE, bodies=kind.crd in self.picks)
                    snapshot.note_gap(Check.DEPENDENTS, kind.gk, unseen)
                    scopes = namespaces if unseen else set()
            else:
                # With a namespaced owner these are never collected, so only a plan deletes them.
                is_step = self.focus and not self.focus.are_gone
                wanted = anywhere or not (is_step or kind.gk == kinds.NODE)
                scopes = {EVERYWHERE} if wanted else set()
            for scope in scopes:
                snapshot.note_gap(Check.DEPENDENTS, kind.gk, snapshot.unlisted(kind.gk, scope))

    def _survey_places(self, refs: Collection[Ref]) -> None:
        """Lists where these objects were, and what may have been made for them at the end."""
        self._survey_around([ref for ref in refs if kinds.is_custom(ref.group)])
        for gk, namespace in {(ref.gk, ref.namespace) for ref in refs}:
            made = (kinds.REPLICA_SET, kinds.JOB, kinds.POD) if gk in kinds.WORKLOADS else ()
            for each in (gk, *made):
                self.snapshot.unlisted(each, namespace)

    def _ask_for_late_owners(self) -> None:
        """A Job made just after the list of Jobs is all that ties its Pod to a CronJob."""
        snapshot = self.snapshot
        for obj in list(snapshot.dangling()) if self.picks else ():
            for owner in obj.owners:
                if snapshot.covers(owner.gk, obj.ref.namespace):
                    snapshot.owner_is_gone(obj, owner)

    def _take_picks(self) -> None:
        snapshot, focus, found = self.snapshot, self.focus, []
        is_listed = not snapshot.wanted
        for ref, source in sorted(self.picks.items()):
            # A pick that no list showed is absent only if a list, or a direct read, says so.
            obj = snapshot.by_ref.get(ref) or (snapshot.require(ref) if is_listed else None)
            if obj is None or (source < Source.LISTED and is_cluster_made(obj)):
                continue
            if focus and not focus.are_gone and obj.uid != focus.uids[ref]:
                continue
            if source < Source.LISTED and obj.owners:
                self._hopeful.append(obj)
            elif source != Source.REMNANT or obj.terminating:
                found.append(Entry(obj, Why.TARGET))
        self._take(found)

    def _take(self, found: Iterable[Entry]) -> bool:
        """Adds what nothing keeps. Returns whether the reach grew."""
        size = len(self.entries)
        for entry in found:
            ref = entry.obj.ref
            if ref in self.entries or ref in self.kept:
                continue
            if reason := self.keep_policy.reason(entry.obj):
                self.kept[ref] = reason
            else:
                self.entries[ref] = entry
                self._by_kind.setdefault(ref.gk, []).append(entry.obj)
                self.shared.pop(ref, None)
        return len(self.entries) > size

    def entries_for(self, objects: Iterable[Obj], why: Why, via: Ref | None) -> Iterator[Entry]:
        """Leaves out those that stay only for a kept owner, since the review names that owner."""
        for obj in by_ref(objects):
            if (wanted := self.keep_policy.wanted(obj)) is None or wanted.ref == obj.ref:
                yield Entry(obj, why, via)

    def _open(self, holder: Obj, why: Why) -> Iterable[Entry]:
        if holder.ref in self._opened:
            return ()
        self._opened.add(holder.ref)
        held = cascade.held_by(self.snapshot, holder)
        # A recycled volume loses its data, but stays.
        gone = (o for o in held if o.ref.gk != kinds.VOLUME or cascade.policy(o) != "Recycle")
        return self.entries_for(gone, why, holder.ref) if held else ()

    def _named_contents(self) -> Iterable[Entry]:
        for ref, source in sorted(self.picks.items()):
            if source == Source.NAMED and ref.gk == kinds.NAMESPACE:
                # A namespace that was forced away still has contents.
                holder = self.snapshot.by_ref.get(ref) or Obj(ref, "")
                if not self.keep_policy.keep_reason(holder):
                    yield from self._open(holder, Why.TARGET)

    def _held(self) -> Iterable[Entry]:
        others = [gk for gk in self.kinds() if gk not in (kinds.CRD, kinds.NAMESPACE)]
        for gks, why in (
            (others, Why.ALONG),
            ([kinds.CRD], Why.INSTANCE),
            ([kinds.NAMESPACE], Why.CONTENT),
        ):
            found = [entry for obj in by_ref(self.of(*gks)) for entry in self._open(obj, why)]
            if any(entry.obj.ref not in self.entries for entry in found):
                return found
        return []

    def _gated(self) -> Iterable[Entry]:
        """New objects of the kinds whose controller is about to go."""
        if (focus := self.focus) and self.entries:
            for gate in focus.gates:
                for obj in self.snapshot.objects(
                    Check.USERS, (gate.group, gate.kind), gate.namespace
                ):
                    if focus.is_new(obj) and obj.uid not in focus.leaving:
                        yield Entry(obj, Why.INSTANCE)

    def _dependents(self) -> Iterable[Entry]:
        """Supposes that every descendant goes, then spares those with an owner that stays."""
        dependents = self.snapshot.dependents
        going = {obj.ref: Entry(obj, Why.TARGET) for obj in self._hopeful if obj.ref not in self}
        frontier = [entry.obj for entry in (*self.entries.values(), *going.values())]
        while frontier:
            owners, frontier = frontier, []
            for owner in owners:
                for obj in by_ref(dependents(owner)):
                    if obj.ref not in self and obj.ref not in going and not is_cluster_made(obj):
                        going[obj.ref] = Entry(obj, Why.DEPENDENT, owner.ref)
                        frontier.append(obj)
        spared = {ref for ref, entry in going.items() if self.keep_policy.reason(entry.obj)}

        def goes(owner: Obj | None) -> bool:
            return bool(
                owner and (owner.ref in self or (owner.ref in going and owner.ref not in spared))
            )

        doubtful = [entry.obj for entry in going.values()]
        while doubtful:
            obj = doubtful.pop()
            keepers = [
                self.snapshot.owner_ref(obj, owner)
                for owner in (obj.owners if obj.ref in going else ())
                if not (
                    goes(self.snapshot.owner(owner))
                    or (self.focus and owner.uid in self.focus.leaving)
                )
                and not self.snapshot.owner_is_gone(obj, owner)
            ]
            if keepers:
                del going[obj.ref]
                if obj.ref in self.picks or self.planned_owners(obj):
                    self.shared[obj.ref] = min(keepers)
                doubtful += dependents(obj)
        return going.values()

    def planned_owners(self, obj: Obj) -> list[Ref]:
        return sorted({owner.ref for owner in self.snapshot.owners(obj) if owner.ref in self})

    def is_garbage(self, obj: Obj) -> bool:
        """All its owners have gone, so the collector will take it, if it can."""
        return bool(obj.owners) and all(self.snapshot.owner_is_gone(obj, o) for o in obj.owners)

    def is_doomed(self, obj: Obj) -> bool:
        """Garbage that nobody can be counting on. With its owner's CRD gone, a Pod runs on."""
        crds = (ref for ref in self.selection.picks if ref.gk == kinds.CRD)
        unserved = {o.group for o in obj.owners if not self.snapshot.catalog.get(o.gk)}
        if unserved and unserved - {crd.name.partition(".")[2] for crd in crds}:
            return False
        return self.is_garbage(obj)
