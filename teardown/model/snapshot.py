"""What is known about a cluster, and the questions that would tell more.

Reading a snapshot does no I/O. A question that it cannot answer yet is noted in `wanted`, and
gets the answer known so far. The survey fetches what is wanted and asks again, until nothing
is: so no rule can rest on data that was never fetched.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator

from msgspec import Struct

from teardown.model.kinds import CRD, Catalog
from teardown.model.objects import Obj, Owner
from teardown.model.refs import GroupKind, Ref

EVERYWHERE = ""
FEW_LOOKUPS = 24


class Cluster(Struct, frozen=True):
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
    gk: GroupKind
    namespace: str
    bodies: bool = False
    fields: str = ""  # A field selector: such a listing covers only part of its kind.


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
    """Would admission accept this delete, or the removal of this finalizer?"""

    ref: Ref
    finalizer: str = ""


Query = Listing | Lookup | Permission | Probe


class Failure(Struct, frozen=True):
    message: str
    forbidden: bool = False

    def about(self, resource: str) -> str:
        return f"{resource} ({'forbidden' if self.forbidden else self.message})"


class Snapshot:
    def __init__(self, cluster: Cluster, caller: Caller, catalog: Catalog, now: float) -> None:
        self.cluster = cluster
        self.caller = caller
        self.catalog = catalog
        self.now = now
        self.answers: dict[Query, Failure | None] = {}
        self.wanted: set[Query] = set()
        self.by_ref: dict[Ref, Obj] = {}
        self.by_uid: dict[str, Obj] = {}
        self._shelves: dict[GroupKind, dict[str, dict[str, Obj]]] = defaultdict(
            lambda: defaultdict(dict)
        )
        self._dependents: dict[str, set[str]] = defaultdict(set)

    def add(self, objects: Iterable[Obj]) -> None:
        for obj in objects:
            ref = obj.ref
            if old := self.by_ref.get(ref):
                if old.uid == obj.uid and old.body is not None and obj.body is None:
                    continue
                self._forget(old)
            elif obj.uid in self.by_uid:
                continue  # One stored object, served under two kinds.
            self.by_ref[ref] = self.by_uid[obj.uid] = obj
            self._shelves[ref.gk][ref.namespace][ref.name] = obj
            for owner in obj.owners:
                self._dependents[owner.uid].add(obj.uid)

    def _forget(self, obj: Obj) -> None:
        del self.by_uid[obj.uid]
        for owner in obj.owners:
            self._dependents[owner.uid].discard(obj.uid)

    def ask(self, query: Query) -> Failure | None:
        """The failure that a query met, if it has been tried."""
        if query not in self.answers:
            self.wanted.add(query)
        return self.answers.get(query)

    def _listing(self, gk: GroupKind, namespace: str, bodies: bool) -> Listing:
        """The listing that already answers this question, or else the one to make."""
        for scope in (EVERYWHERE, namespace):
            for detail in (True, bodies):
                listing = Listing(gk, scope, detail)
                if self.answers.get(listing, False) is None:
                    return listing
        return Listing(gk, namespace, bodies)

    def covers(self, gk: GroupKind, namespace: str) -> bool:
        return self.answers.get(self._listing(gk, namespace, False), False) is None

    def failure(self, gk: GroupKind, namespace: str, *, bodies: bool = False) -> Failure | None:
        """Why a kind cannot be listed there. Asking has it listed."""
        kind = self.catalog.get(gk)
        if kind is None:
            return None
        return self.ask(self._listing(gk, namespace if kind.namespaced else EVERYWHERE, bodies))

    def known(self, gk: GroupKind, namespace: str = EVERYWHERE) -> list[Obj]:
        """Objects of a kind that have been seen, without asking for more."""
        shelves = self._shelves.get(gk, {})
        chosen = [shelves.get(namespace, {})] if namespace else shelves.values()
        return [obj for shelf in chosen for obj in shelf.values()]

    def objects(
        self, gk: GroupKind, namespace: str = EVERYWHERE, *, bodies: bool = False
    ) -> list[Obj]:
        self.failure(gk, namespace, bodies=bodies)
        return self.known(gk, namespace)

    def bodies(self, kinds: Collection[GroupKind], namespace: str = EVERYWHERE) -> list[Obj]:
        return [obj for gk in kinds for obj in self.objects(gk, namespace, bodies=True)]

    def contents(self, namespace: str) -> Iterator[Obj]:
        for kind in self.catalog.stored(namespaced=True):
            yield from self.objects(kind.gk, namespace)

    def get(self, ref: Ref) -> Obj | None:
        """One object with its body. None means absent, unless `unreadable` says otherwise."""
        obj = self.by_ref.get(ref)
        if obj is None and (self.covers(ref.gk, ref.namespace) or not self.catalog.get(ref.gk)):
            return None
        if obj is None or obj.body is None:
            self.ask(Lookup(ref))
        return obj

    def detailed(self, objects: Iterable[Obj]) -> list[Obj]:
        """The same objects, asking for the bodies of those that lack one."""
        objects = list(objects)
        self.unread(objects)
        return objects

    def unread(self, objects: Iterable[Obj]) -> set[str]:
        """Asks for missing bodies, and says why some could not be had."""
        lacking: dict[GroupKind, list[Ref]] = defaultdict(list)
        for obj in objects:
            if obj.body is None:
                lacking[obj.ref.gk].append(obj.ref)
        causes: set[str] = set()
        for gk, refs in lacking.items():
            # A few objects are read one by one. So are CRDs, since a list of all is megabytes.
            if len(refs) <= FEW_LOOKUPS or gk == CRD:
                refs = [ref for ref in refs if self.ask(Lookup(ref))]  # Those may still be listed.
            failures = [
                self.failure(gk, namespace, bodies=True)
                for namespace in {r.namespace for r in refs}
            ]
            causes.update(f.about(self.catalog.kinds[gk].resource) for f in failures if f)
        return causes

    def unreadable(self, ref: Ref) -> Failure | None:
        return self.answers.get(Lookup(ref))

    def is_absent(self, ref: Ref) -> bool:
        """Known not to exist, which is more than not having been seen."""
        if ref in self.by_ref:
            return False
        if self.catalog.get(ref.gk) is None:
            return self.catalog.dead_service(ref.group) is None
        return self.covers(ref.gk, ref.namespace) or self.confirms_absent(ref)

    def confirms_absent(self, ref: Ref) -> bool:
        """Absent by a read of its own, whatever an earlier list said."""
        answered = self.ask(Lookup(ref)) is None and Lookup(ref) in self.answers
        return answered and ref not in self.by_ref

    def dependents(self, uid: str) -> list[Obj]:
        return [self.by_uid[dependent] for dependent in self._dependents.get(uid, ())]

    def dangling(self) -> Iterator[Obj]:
        """Objects that name an owner which has not been seen."""
        for uid in self._dependents.keys() - self.by_uid.keys():
            yield from self.dependents(uid)

    def owner_ref(self, obj: Obj, owner: Owner) -> Ref:
        kind = self.catalog.get(owner.gk)
        namespace = obj.ref.namespace if kind is None or kind.namespaced else ""
        return Ref(owner.group, owner.kind, namespace, owner.name)

    def owner_is_gone(self, obj: Obj, owner: Owner) -> bool:
        if owner.uid in self.by_uid:
            return False
        ref = self.owner_ref(obj, owner)
        kind = self.catalog.get(owner.gk)
        if kind and kind.namespaced and not ref.namespace:
            # The reference does not say which namespace, so only a full listing can tell.
            return self.failure(owner.gk, EVERYWHERE) is None and self.covers(owner.gk, EVERYWHERE)
        return ref in self.by_ref or self.is_absent(ref)

    def is_admin(self) -> bool:
        return self.ask(EVERYTHING) is None

    def may(self, verb: str, gk: GroupKind, namespace: str = "", name: str = "") -> bool:
        """Whether the caller has a permission, asking the broadest question first."""
        kind = self.catalog.get(gk)
        if kind is None:
            return False
        questions = (
            EVERYTHING,
            Permission(verb, kind.group, kind.plural),
            Permission(verb, kind.group, kind.plural, namespace),
            Permission(verb, kind.group, kind.plural, namespace, name),
        )
        return any(self.ask(question) is None for question in questions)
