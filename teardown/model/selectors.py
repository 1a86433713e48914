"""How a recipe names objects."""

from collections.abc import Mapping
from fnmatch import fnmatchcase
from typing import Annotated, Literal

from msgspec import Meta, Struct

from teardown.model.kinds import API_SERVICE, Catalog, Kind
from teardown.model.objects import Obj, values_at
from teardown.model.snapshot import Check, Failed, Snapshot

Pattern = Annotated[str, Meta(min_length=1)]
Value = str | bool | int | None


class Selector(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """Objects that meet every given condition. Text may hold the wildcards `*` and `?`."""

    kind: Annotated[str, Meta(min_length=1, description="`Kind`, or `Kind.group` if custom")]
    name: Pattern = "*"
    namespace: Pattern = "*"
    labels: dict[str, str | None] = {}
    annotations: dict[str, str | None] = {}
    finalizer: Pattern | None = None
    owner: Annotated[str | None, Meta(description="`Kind.group` of one of its owners")] = None
    fields: Annotated[
        dict[str, Value], Meta(description="dotted paths, through lists too; null means absent")
    ] = {}
    unless: tuple["Selector", ...] = ()
    among: Annotated[
        Literal["plan", "staying", "cluster"] | None,
        Meta(description="where to look; each use of a selector has its own default"),
    ] = None

    def __str__(self) -> str:
        name = "" if self.name == "*" else f" {self.name}"
        namespace = "" if self.namespace == "*" else f" in {self.namespace}"
        terms = [f"{key}={value}" for key, value in (self.labels | self.fields).items()]
        terms += [f"finalizer {self.finalizer.rpartition('/')[2]}"] if self.finalizer else []
        kind = self.kind if self.is_wild else self.kind.partition(".")[0]
        return f"{kind}{name}{namespace}" + (f" with {', '.join(terms)}" if terms else "")

    @property
    def is_wild(self) -> bool:
        return _has_wildcard(self.kind)

    def kinds(self, catalog: Catalog) -> list[Kind]:
        if not self.is_wild:
            name, dot, group = self.kind.partition(".")
            return [
                kind
                for kind in catalog.named(self.kind)
                if kind.kind == name and (kind.group == group or not dot)
            ]
        stored = catalog.stored(namespaced=True if self.scope else None)
        return [kind for kind in stored if fnmatchcase(qualified(*kind.gk), self.kind)]

    @property
    def scope(self) -> str:
        """The one namespace to list, or the empty string for all."""
        return "" if _has_wildcard(self.namespace) else self.namespace

    def find(self, check: Check, snapshot: Snapshot) -> list[Obj]:
        if dead := snapshot.catalog.dead_service(self.kind.partition(".")[2]):
            snapshot.note_gap(check, API_SERVICE, Failed(f"APIService {dead}", "does not answer"))
        kinds = self.kinds(snapshot.catalog)
        return self.filter(
            check, snapshot, [o for k in kinds for o in snapshot.objects(check, k.gk, self.scope)]
        )

    def filter(self, check: Check, snapshot: Snapshot, objects: list[Obj]) -> list[Obj]:
        """Applies every condition but `kind` and `among`."""
        found = [obj for obj in objects if self._matches_metadata(obj)]
        if self.fields:
            found = list(filter(self._matches_fields, snapshot.detailed(check, found)))
        for exception in self.unless:
            gks = {kind.gk for kind in exception.kinds(snapshot.catalog)}
            excepted = exception.filter(check, snapshot, [o for o in found if o.ref.gk in gks])
            refs = {obj.ref for obj in excepted}
            found = [obj for obj in found if obj.ref not in refs]
        return found

    def _matches_metadata(self, obj: Obj) -> bool:
        return (
            fnmatchcase(obj.ref.name, self.name)
            and fnmatchcase(obj.ref.namespace, self.namespace)
            and _has_marks(obj.labels, self.labels)
            and _has_marks(obj.annotations, self.annotations)
            and _any_matches(self.finalizer, list(obj.finalizers))
            and _any_matches(
                self.owner, [n for o in obj.owners for n in (o.kind, qualified(*o.gk))]
            )
        )

    def _matches_fields(self, obj: Obj) -> bool:
        for path, wanted in self.fields.items():
            values = list(values_at(obj.body, path))
            if wanted is None:
                matched = not values
            elif isinstance(wanted, str):
                matched = _any_matches(wanted, [str(value) for value in values])
            else:
                matched = wanted in values
            if not matched:
                return False
        return obj.body is not None


def _has_wildcard(pattern: str) -> bool:
    return any(character in pattern for character in "*?[")


def qualified(group: str, kind: str) -> str:
    return f"{kind}.{group}" if group else kind


def _any_matches(pattern: str | None, texts: list[str]) -> bool:
    return pattern is None or any(fnmatchcase(text, pattern) for text in texts)


def _has_marks(marks: Mapping[str, str], wanted: Mapping[str, str | None]) -> bool:
    return all(
        key not in marks if pattern is None else key in marks and fnmatchcase(marks[key], pattern)
        for key, pattern in wanted.items()
    )
