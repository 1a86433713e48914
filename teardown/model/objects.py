"""Live objects, reduced to what planning needs, and ways to read their fields and labels."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from msgspec import Struct

from teardown.model.kinds import JOB, POD
from teardown.model.refs import GroupKind, Ref

Json = dict[str, Any]


class Owner(Struct, frozen=True, gc=False):
    """An owner reference."""

    group: str
    kind: str
    name: str
    uid: str
    controller: bool = False

    @property
    def gk(self) -> GroupKind:
        return self.group, self.kind


Identity = tuple[Ref, str]  # An address, and the UID that tells its namesakes apart, if any.


class Writer(Struct, frozen=True, gc=False):
    """A field manager, with the finalizers that it added."""

    manager: str
    finalizers: tuple[str, ...] = ()


class Obj(Struct, gc=False):
    """An object as it was read."""

    ref: Ref
    uid: str
    resource_version: str = ""
    labels: Mapping[str, str] = {}
    annotations: Mapping[str, str] = {}
    owners: tuple[Owner, ...] = ()
    finalizers: tuple[str, ...] = ()
    deletion: float | None = None  # For a Pod, the end of its grace period.
    writers: tuple[Writer, ...] = ()
    body: Json | None = None  # Everything but metadata; None when only metadata was read.
    created: float = 0

    @property
    def id(self) -> Identity:
        return self.ref, self.uid

    @property
    def terminating(self) -> bool:
        return self.deletion is not None

    @property
    def finished(self) -> bool:
        """Whether a Job or Pod has run to its end."""
        if self.ref.gk == JOB:
            return any(self.condition(c).get("status") == "True" for c in ("Complete", "Failed"))
        return self.ref.gk == POD and self.field("status", "phase") in ("Succeeded", "Failed")

    def field(self, *path: str) -> Any:
        return dig(self.body, *path)

    def each(self, *path: str) -> list[Any]:
        """The list at a path, or an empty one."""
        value = dig(self.body, *path)
        return value if isinstance(value, list) else []

    def condition(self, name: str) -> Json:
        found = (c for c in self.each("status", "conditions") if dig(c, "type") == name)
        return next(found, {})


def dig(value: Any, *path: str) -> Any:
    for key in path:
        if not isinstance(value, dict):
            return None
        value = value.get(key)
    return value


def by_ref(objects: Iterable[Obj]) -> list[Obj]:
    return sorted(objects, key=lambda obj: obj.ref)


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


def selects(selector: Json | None, labels: Mapping[str, str] | None) -> bool:
    """Evaluates a LabelSelector. An empty one selects everything."""
    selector, labels = selector or {}, labels or {}
    terms = selector.get("matchExpressions") or ()
    exact = (selector.get("matchLabels") or {}).items() <= labels.items()
    return exact and all(_holds(term, labels.get(term["key"])) for term in terms)


def _holds(term: Json, value: str | None) -> bool:
    match term["operator"]:
        case "In" | "NotIn" as operator:
            return bool((value in term["values"]) == (operator == "In"))
        case "Lt" | "Gt" as operator if value and value.isdecimal():
            difference = int(value) - int(term["values"][0])
            return difference < 0 if operator == "Lt" else difference > 0
    return bool(term["operator"] == ("DoesNotExist" if value is None else "Exists"))
