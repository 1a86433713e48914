"""Works out everything that will disappear."""

from collections.abc import Callable, Collection, Iterable
from enum import Enum, auto

from msgspec import Struct

from teardown.analysis.cascade import held_by
from teardown.analysis.provenance import is_cluster_made
from teardown.model import kinds
from teardown.model.errors import TeardownError
from teardown.model.objects import Obj, by_ref
from teardown.model.refs import Ref
from teardown.model.request import Options
from teardown.model.snapshot import EVERYWHERE, Snapshot
from teardown.planner.reach.keep_policy import KeepPolicy
from teardown.planner.reach.selection import Selection, Source

_INERT = (kinds.CONFIG_MAP, kinds.SECRET)


class Why(Enum):
    TARGET = auto()
    DEPENDENT = auto()
    LEFTOVER = auto()  # Belongs to the target, though no live reference says so.
    STOPPING = auto()  # A Pod on its way out, which still uses something in the plan.
    VOLUME = auto()
    INSTANCE = auto()  # Reached only through its CRD.
    CONTENT = auto()  # Reached only through a namespace that was not named.


class Entry(Struct, gc=False):
    obj: Obj
    why: Why
    via: Ref | None = None


Extension = Callable[["Reach"], Iterable[Entry]]


class Reach:
    def __init__(
        self,
        snapshot: Snapshot,
        selection: Selection,
        options: Options,
        extensions: Collection[Extension],
    ) -> None:
        self.snapshot = snapshot
        self.selection = selection
        self.options = options
        self.keep_policy = KeepPolicy(snapshot, selection, options)
        self.entries: dict[Ref, Entry] = {}
        self.kept: dict[Ref, str] = {}
        self.shared: dict[Ref, Ref] = {}  # Dependents that stay, and the owner that keeps each.
        self._by_kind: dict[tuple[str, str], list[Obj]] = {}
        self._hopeful: list[Obj] = []
        self._opened: set[Ref] = set()

        self._survey_around(selection.picks)
        self._take_picks()
        # The target's own things come first, so that they are not mistaken for someone else's.
        passes = (Reach._named_contents, Reach._dependents, *extensions, Reach._held)
        while any(self._take(list(find(self))) for find in passes):
            pass
        self._survey_around([r for r, entry in self.entries.items() if entry.why != Why.VOLUME])

    def __contains__(self, ref: object) -> bool:
        return ref in self.entries

    def of(self, *gks: tuple[str, str]) -> list[Obj]:
        return [obj for gk in gks for obj in self._by_kind.get(gk, ())]

    def kinds(self) -> list[tuple[str, str]]:
        return sorted(self._by_kind)

    def is_removed(self, ref: Ref) -> bool:
        """In the plan, or chosen by the target and gone already."""
        picked = ref in self.selection.picks and ref not in self.snapshot.by_ref
        return picked or ref in self.entries

    def chain(self, ref: Ref) -> tuple[Ref, ...]:
        """The path from the target to an object."""
        path = [ref]
        while (entry := self.entries.get(path[-1])) and entry.via:
            path.append(entry.via)
        return tuple(reversed(path))

    def _survey_around(self, refs: Collection[Ref]) -> None:
        """Lists wherever a dependent of these objects could be."""
        namespaces = {ref.namespace for ref in refs}
        anywhere = EVERYWHERE in namespaces
        namespaces.discard(EVERYWHERE)
        # Rules will read these next, and asking now saves them a round trip.
        for namespace in {ref.namespace for ref in refs if ref.gk in kinds.WORKLOADS}:
            self.snapshot.bodies((*kinds.WORKLOADS, kinds.LEASE), namespace)
        for crd in (ref for ref in refs if ref.gk == kinds.CRD):
            self.snapshot.get(crd)
        may_own_cluster_objects = any(ref.gk not in _INERT for ref in refs)
        for kind in self.snapshot.catalog.stored():
            if not kind.namespaced:
                if anywhere or (may_own_cluster_objects and kind.gk != kinds.NODE):
                    self.snapshot.failure(kind.gk, EVERYWHERE)
                continue
            own_kind = kind.crd in self.selection.picks
            if not anywhere or self.snapshot.failure(kind.gk, EVERYWHERE, bodies=own_kind):
                for namespace in namespaces:
                    self.snapshot.failure(kind.gk, namespace)

    def _take_picks(self) -> None:
        found = []
        for ref, source in sorted(self.selection.picks.items()):
            obj = self.snapshot.by_ref.get(ref) or self._look_up(ref)
            if obj is None or (source < Source.LISTED and is_cluster_made(obj)):
                continue
            if source < Source.LISTED and obj.owners:
                self._hopeful.append(obj)
            elif source != Source.REMNANT:
                found.append(Entry(obj, Why.TARGET))
        self._take(found)

    def _look_up(self, ref: Ref) -> Obj | None:
        """A pick that no list showed is absent only if a list, or a direct read, says so."""
        if self.snapshot.wanted or self.snapshot.is_absent(ref):
            return None
        if failure := self.snapshot.unreadable(ref):
            raise TeardownError(f"Cannot tell whether {ref} exists: {failure.message}")
        return None

    def _take(self, found: Iterable[Entry]) -> bool:
        """Adds what nothing spares. Returns whether the reach grew."""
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

    def _open(self, holder: Obj, why: Why) -> Iterable[Entry]:
        if holder.ref not in self._opened:
            self._opened.add(holder.ref)
            for obj in by_ref(held_by(self.snapshot, holder)):
                if not self.keep_policy.is_wanted(obj) or self.keep_policy.keep_reason(obj):
                    yield Entry(obj, why, holder.ref)

    def _named_contents(self) -> Iterable[Entry]:
        for ref, source in sorted(self.selection.picks.items()):
            if source != Source.NAMED or ref.gk != kinds.NAMESPACE:
                continue
            # A namespace that was forced away still has contents.
            holder = self.snapshot.by_ref.get(ref) or Obj(ref, "")
            if not self.keep_policy.keep_reason(holder):
                yield from self._open(holder, Why.TARGET)

    def _held(self) -> Iterable[Entry]:
        for gk, why in (
            (kinds.CRD, Why.INSTANCE),
            (kinds.NAMESPACE, Why.CONTENT),
            (kinds.CLAIM, Why.VOLUME),
        ):
            found = [entry for obj in by_ref(self.of(gk)) for entry in self._open(obj, why)]
            if any(entry.obj.ref not in self.entries for entry in found):
                return found
        return []

    def _dependents(self) -> Iterable[Entry]:
        """Supposes that every descendant goes, then spares those with an owner that stays."""
        going = {obj.uid: Entry(obj, Why.TARGET) for obj in self._hopeful if obj.ref not in self}
        frontier = [entry.obj for entry in (*self.entries.values(), *going.values())]
        while frontier:
            owners, frontier = frontier, []
            for owner in owners:
                for obj in by_ref(self.snapshot.dependents(owner.uid)):
                    if obj.ref not in self and obj.uid not in going and not is_cluster_made(obj):
                        going[obj.uid] = Entry(obj, Why.DEPENDENT, owner.ref)
                        frontier.append(obj)
        spared = {uid for uid, entry in going.items() if self.keep_policy.reason(entry.obj)}

        doubtful = list(going.values())
        while doubtful:
            obj = doubtful.pop().obj
            if obj.uid in going and (keeper := self._surviving_owner(obj, going, spared)):
                del going[obj.uid]
                if obj.ref in self.selection.picks or self.planned_owners(obj):
                    self.shared[obj.ref] = keeper
                doubtful += (
                    going[d.uid] for d in self.snapshot.dependents(obj.uid) if d.uid in going
                )
        return going.values()

    def _surviving_owner(self, obj: Obj, going: Collection[str], spared: set[str]) -> Ref | None:
        survivors = [
            self.snapshot.owner_ref(obj, owner)
            for owner in obj.owners
            if not (owner.uid in going and owner.uid not in spared)
            and not ((live := self.snapshot.by_uid.get(owner.uid)) and live.ref in self)
            and not self.snapshot.owner_is_gone(obj, owner)
        ]
        return min(survivors, default=None)

    def planned_owners(self, obj: Obj) -> list[Ref]:
        owners = (self.snapshot.by_uid.get(owner.uid) for owner in obj.owners)
        return sorted({owner.ref for owner in owners if owner and owner.ref in self.entries})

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
