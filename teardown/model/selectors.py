"""How a recipe names objects."""

from collections.abc import Iterator, Mapping
from fnmatch import fnmatchcase
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from teardown.model.kinds import Catalog, Kind
from teardown.model.objects import Obj
from teardown.model.snapshot import Snapshot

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

    def kinds(self, catalog: Catalog) -> list[Kind]:
        wildcard = any(character in self.kind for character in "*?[")
        if not wildcard:
            name, dot, group = self.kind.partition(".")
            return [
                kind
                for kind in catalog.named(self.kind)
                if kind.kind == name and (kind.group == group or not dot)
            ]
        return [k for k in catalog.stored() if fnmatchcase(_qualified(*k.gk), self.kind)]

    @property
    def scope(self) -> str:
        """The one namespace to list, or the empty string for all."""
        return "" if any(character in self.namespace for character in "*?[") else self.namespace

    def find(self, snapshot: Snapshot) -> list[Obj]:
        return [
            obj
            for kind in self.kinds(snapshot.catalog)
            for obj in self.filter(snapshot, snapshot.objects(kind.gk, self.scope))
        ]

    def filter(self, snapshot: Snapshot, objects: list[Obj]) -> list[Obj]:
        """Applies every condition but `kind` and `among`."""
        found = [obj for obj in objects if self._matches_metadata(obj)]
        if self.fields:
            found = [obj for obj in snapshot.detailed(found) if self._matches_fields(obj)]
        for exception in self.unless:
            kinds = {kind.gk for kind in exception.kinds(snapshot.catalog)}
            excepted = exception.filter(snapshot, [obj for obj in found if obj.ref.gk in kinds])
            uids = {obj.uid for obj in excepted}
            found = [obj for obj in found if obj.uid not in uids]
        return found

    def _matches_metadata(self, obj: Obj) -> bool:
        return (
            fnmatchcase(obj.ref.name, self.name)
            and fnmatchcase(obj.ref.namespace, self.namespace)
            and _has_marks(obj.labels, self.labels)
            and _has_marks(obj.annotations, self.annotations)
            and _any_matches(self.finalizer, list(obj.finalizers))
            and _any_matches(self.owner, [_qualified(*owner.gk) for owner in obj.owners])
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
        return True


def values_at(value: Any, path: str) -> Iterator[Any]:
    """Every value at a dotted path, looking into each list on the way."""
    if isinstance(value, list):
        for element in value:
            yield from values_at(element, path)
    elif not path:
        if value is not None:
            yield value
    elif isinstance(value, dict):
        key, _, rest = path.partition(".")
        yield from values_at(value.get(key), rest)


def _qualified(group: str, kind: str) -> str:
    return f"{kind}.{group}" if group else kind


def _any_matches(pattern: str | None, texts: list[str]) -> bool:
    return pattern is None or any(fnmatchcase(text, pattern) for text in texts)


def _has_marks(marks: Mapping[str, str], wanted: Mapping[str, str | None]) -> bool:
    return all(
        key not in marks if pattern is None else key in marks and fnmatchcase(marks[key], pattern)
        for key, pattern in wanted.items()
    )
