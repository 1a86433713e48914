"""What is known about a cluster, and the questions that would tell more.

Reading a snapshot does no I/O. A question that it cannot answer yet is noted in `wanted`. The
survey fetches what is wanted and asks again, until nothing is.

A reader has to say what it does without an answer. `listed` and `lookup` return `Unseen` in its
place. The other readers take the `Check` that they serve, and note in `gaps` that it was not made.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Container, Iterable, Iterator
from enum import Enum

from msgspec import Struct

from teardown.model.conventions import RERUN_MARK
from teardown.model.errors import TeardownError
from teardown.model.kinds import CRD, Catalog
from teardown.model.objects import Obj, Owner
from teardown.model.refs import GroupKind, Ref

EVERYWHERE = ""
FEW_LOOKUPS = 24


class Unseen(Struct, frozen=True):
    """Stands in place of an answer, so that it cannot be mistaken for an empty one."""

    resource: str = ""
    message: str = ""

    def __str__(self) -> str:
        return f"{self.resource} ({self.message})"


class Pending(Unseen, frozen=True):
    """Not fetched yet. The survey fetches it, and asks again."""


_PENDING = Pending()


class Forbidden(Unseen, frozen=True):
    """The caller may not see it."""

    def __str__(self) -> str:
        return f"{self.resource} (forbidden)"


class Failed(Unseen, frozen=True):
    """The server did not answer."""

    dead_converter: bool = False


class Refusal(Unseen, frozen=True):
    """Admission would turn a probed write down."""

    user: str = ""  # To whom it said so. Empty for the caller.


class Check(Enum):
    """What a list is read for. Each value completes the sentence "Could not …".

    If the server failed to answer, the plan is refused as `unseen`. So it is if a list for the
    first two is forbidden. For the others, the review then says which check was not made.
    """

    TARGET = "find the target"
    RECIPE = "tell what a recipe has to do"
    DEPENDENTS = "look for dependents"
    LABELS = "look for matching labels"
    LEFTOVERS = "look for leftovers"
    ORDER = "work out the order"
    USERS = "check that nothing that stays uses what goes"
    STRANDED = "check that nothing that stays loses its controller"
    CONTROLLERS = "find controllers"
    MANAGERS = "check that nothing would put objects back"
    HINT = None  # It only improves a message, so going without it is harmless.


class Cluster(Struct, frozen=True):
    """Which cluster a plan is for."""

    name: str
    server: str
    uid: str  # Of kube-system; empty for a user who may not read it.
    ca_digest: str

    def is_same(self, other: "Cluster") -> bool:
        if self.uid and other.uid:
            return self.uid == other.uid
        return (self.server, self.ca_digest) == (other.server, other.ca_digest)


class Caller(Struct, frozen=True):
    user: str
    groups: tuple[str, ...] = ()
    pod_uid: str = ""


class Listing(Struct, frozen=True, order=True):
    """With a selector, it covers only part of its kind, and a server may return more."""

    gk: GroupKind
    namespace: str
    bodies: bool = False
    fields: str = ""
    labels: str = ""


class Lookup(Struct, frozen=True):
    ref: Ref


class Permission(Struct, frozen=True):
    verb: str
    group: str
    resource: str
    namespace: str = ""
    name: str = ""


EVERYTHING = Permission("*", "*", "*")


class Probe(Struct, frozen=True):
    """Would admission let a user delete an object, or drop a finalizer or an owner from it?

    The caller stands in for a user whom it may not impersonate.
    """

    ref: Ref
    drop: str = ""  # A finalizer, or an owner's UID.
    user: str = ""


Query = Listing | Lookup | Permission | Probe


class Snapshot:
    """The objects seen so far, by address. A UID may be missing, or shared between kinds."""

    def __init__(self, cluster: Cluster, caller: Caller, catalog: Catalog, now: float) -> None:
        self.cluster = cluster
        self.caller = caller
        self.catalog = catalog
        self.now = now
        self.answers: dict[Query, Unseen | None] = {}
        self.wanted: set[Query] = set()
        self.gaps: dict[Check, dict[GroupKind, Unseen]] = defaultdict(dict)
        self.gone: Container[str] = ()  # UIDs that were seen to go. None ever returns.
        self.by_ref: dict[Ref, Obj] = {}
        self.marked: dict[str, dict[Ref, Obj]] = defaultdict(dict)  # By an earlier run's label.
        self._by_uid: dict[str, tuple[Obj, ...]] = {}
        self._by_place: dict[GroupKind, dict[str, dict[str, Obj]]] = defaultdict(
            lambda: defaultdict(dict)
        )
        self._dependents: dict[str, set[Ref]] = defaultdict(set)

    def add(self, objects: Iterable[Obj]) -> None:
        for obj in objects:
            ref = obj.ref
            if old := self.by_ref.get(ref):
                if obj.body is None and old.uid == obj.uid:
                    obj.body = old.body
                self._by_uid[old.uid] = tuple(o for o in self.with_uid(old.uid) if o is not old)
                for owner in old.owners:
                    self._dependents[owner.uid].discard(ref)
            self.by_ref[ref] = self._by_place[ref.gk][ref.namespace][ref.name] = obj
            if RERUN_MARK in obj.labels:
                self.marked[obj.labels[RERUN_MARK]][ref] = obj
            if obj.uid:
                self._by_uid[obj.uid] = (*self.with_uid(obj.uid), obj)
            for owner in obj.owners:
                self._dependents[owner.uid].add(ref)

    def ask(self, query: Query) -> Unseen | None:
        """None means that the answer is in the snapshot, or that the answer is yes."""
        if query not in self.answers:
            self.wanted.add(query)
        return self.answers.get(query, _PENDING)

    def _listing(self, gk: GroupKind, namespace: str, bodies: bool) -> Listing:
        """The listing that already answers this question, or else the one to make."""
        for scope in (EVERYWHERE, namespace):
            for detail in (True, bodies):
                listing = Listing(gk, scope, detail)
                if self.answers.get(listing, _PENDING) is None:
                    return listing
        return Listing(gk, namespace, bodies)

    def covers(self, gk: GroupKind, namespace: str) -> bool:
        return self.answers.get(self._listing(gk, namespace, False), _PENDING) is None

    def unlisted(self, gk: GroupKind, namespace: str, *, bodies: bool = False) -> Unseen | None:
        """Asks for a list, and says why it cannot be had. A kind that is not served is empty."""
        kind = self.catalog.get(gk)
        if kind is None:
            return None
        return self.ask(self._listing(gk, namespace if kind.namespaced else EVERYWHERE, bodies))

    def known(self, gk: GroupKind, namespace: str = EVERYWHERE) -> list[Obj]:
        """Those that happen to have been seen, which says nothing of the others."""
        places = self._by_place.get(gk, {})
        chosen = [places.get(namespace, {})] if namespace else places.values()
        return [obj for place in chosen for obj in place.values()]

    def listed(self, gk: GroupKind, namespace: str, *, bodies: bool = False) -> list[Obj] | Unseen:
        return self.unlisted(gk, namespace, bodies=bodies) or self.known(gk, namespace)

    def note_gap(self, check: Check, gk: GroupKind, unseen: Unseen | None) -> None:
        if unseen and unseen is not _PENDING:
            self.gaps[check][gk] = unseen

    def gaps_in(self, reading: Callable[[Check], object]) -> list[Unseen]:
        """What a reading goes without, for a caller that answers for that by itself."""
        self.gaps.pop(Check.HINT, None)
        reading(Check.HINT)
        return list(self.gaps[Check.HINT].values())

    def begin_round(self) -> None:
        """Targets are read only once, so what they missed carries over."""
        self.wanted.clear()
        self.gaps = defaultdict(dict, {Check.TARGET: self.gaps[Check.TARGET]})

    def objects(
        self, check: Check, gk: GroupKind, namespace: str = EVERYWHERE, *, bodies: bool = False
    ) -> list[Obj]:
        self.note_gap(check, gk, self.unlisted(gk, namespace, bodies=bodies))
        return self.known(gk, namespace)

    def bodies(self, check: Check, gks: Collection[GroupKind], namespace: str = "") -> list[Obj]:
        return [obj for gk in gks for obj in self.objects(check, gk, namespace, bodies=True)]

    def search(self, gk: GroupKind, namespace: str, labels: str) -> Unseen | None:
        """Has at least the objects with these labels fetched. The caller does the matching."""
        if self.covers(gk, namespace):
            return None
        return self.ask(Listing(gk, namespace, labels=labels))

    def lookup(self, ref: Ref) -> Obj | Unseen | None:
        """One object with its body. None means that it is known not to exist."""
        obj = self.by_ref.get(ref)
        if obj is None and (self.covers(ref.gk, ref.namespace) or not self.catalog.get(ref.gk)):
            return None
        return obj if obj and obj.body is not None else self.ask(Lookup(ref)) or obj

    def get(self, check: Check, ref: Ref) -> Obj | None:
        found = self.lookup(ref)
        self.note_gap(check, ref.gk, found if isinstance(found, Unseen) else None)
        return self.by_ref.get(ref)

    def require(self, ref: Ref) -> Obj | None:
        """For an object without which the command cannot go on."""
        found = self.lookup(ref)
        if isinstance(found, Unseen) and not isinstance(found, Pending):
            raise TeardownError(f"Cannot tell whether {ref} exists: {found.message}")
        return self.by_ref.get(ref)

    def require_all(self, gk: GroupKind, namespace: str, *, bodies: bool = True) -> list[Obj]:
        unseen = self.unlisted(gk, namespace, bodies=bodies)
        if unseen and not isinstance(unseen, Pending):
            raise TeardownError(f"Cannot list {unseen.resource}: {unseen.message}")
        return sorted(self.known(gk, namespace), key=lambda obj: obj.ref)

    def detailed(self, check: Check, objects: Iterable[Obj]) -> list[Obj]:
        """The same objects, asking for the bodies of those that lack one."""
        objects = list(objects)
        lacking: dict[GroupKind, list[Ref]] = defaultdict(list)
        for obj in objects:
            if obj.body is None:
                lacking[obj.ref.gk].append(obj.ref)
        for gk, refs in lacking.items():
            # A few objects are read one by one. So are CRDs, since a list of all is megabytes.
            if len(refs) <= FEW_LOOKUPS or gk == CRD:
                refs = [ref for ref in refs if self.ask(Lookup(ref)) not in (None, _PENDING)]
            for namespace in {ref.namespace for ref in refs}:
                self.note_gap(check, gk, self.unlisted(gk, namespace, bodies=True))
        return objects

    def is_absent(self, ref: Ref) -> bool:
        """Known not to exist, which is more than not having been seen."""
        if self.catalog.get(ref.gk) is None:
            return self.catalog.dead_service(ref.group) is None
        return ref not in self.by_ref and self.lookup(ref) is None

    def with_uid(self, uid: str) -> tuple[Obj, ...]:
        return self._by_uid.get(uid, ())

    def owner(self, owner: Owner) -> Obj | None:
        found = self.with_uid(owner.uid)
        meant = (obj for obj in found if (obj.ref.kind, obj.ref.name) == (owner.kind, owner.name))
        return next(meant, found[0]) if found else None

    def owners(self, obj: Obj) -> list[Obj]:
        return [live for owner in obj.owners if (live := self.owner(owner))]

    def dependents(self, obj: Obj) -> list[Obj]:
        found = [self.by_ref[ref] for ref in self._dependents.get(obj.uid, ())]
        shared = len(self.with_uid(obj.uid)) > 1
        return [d for d in found if any(o is obj for o in self.owners(d))] if shared else found

    def dangling(self) -> Iterator[Obj]:
        """Objects that name an owner which has not been seen."""
        for uid, refs in self._dependents.items():
            yield from () if self.with_uid(uid) else map(self.by_ref.__getitem__, refs)

    def owner_ref(self, obj: Obj, owner: Owner) -> Ref:
        kind = self.catalog.stored_as(owner.gk)
        if kind is None:
            return Ref(owner.group, owner.kind, obj.ref.namespace, owner.name)
        return kind.ref(obj.ref.namespace, owner.name)

    def owner_is_gone(self, obj: Obj, owner: Owner) -> bool:
        if self.owner(owner) or owner.uid in self.gone:
            return not self.owner(owner)
        ref = self.owner_ref(obj, owner)
        kind = self.catalog.get(ref.gk)
        if kind is None:
            return self.is_absent(ref)
        if kind.namespaced and not ref.namespace:
            # The reference does not say which namespace, so only a full listing can tell.
            return not self.unlisted(ref.gk, EVERYWHERE)
        # Lists are not taken at one instant, so an owner may be newer than the list of its kind.
        unseen = self.ask(Lookup(ref))
        return not unseen or (unseen is not _PENDING and self.covers(ref.gk, ref.namespace))

    def may(self, verb: str, gk: GroupKind, namespace: str = "", name: str = "") -> bool:
        """Whether the caller has a permission, asking the broadest question first."""
        questions = (
            Permission(verb, kind.group, kind.plural, *scope)
            for kind in self.catalog.with_mirrors(gk)
            for scope in ((), (namespace,), (namespace, name))
        )
        granted = (self.ask(question) in (None, _PENDING) for question in questions)
        return bool(self.catalog.get(gk)) and (not self.ask(EVERYTHING) or any(granted))
