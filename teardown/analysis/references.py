"""Finds what the reference-shaped fields of a custom resource point to."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from teardown.model import kinds
from teardown.model.objects import Obj, dig
from teardown.model.refs import Ref

_SUFFIX = re.compile(r"(key)?(refs?|references?|names?|selector)$")
_CREDENTIALS = (kinds.SECRET, kinds.CONFIG_MAP, kinds.ACCOUNT)
_SHORTEST_STEM = 4


class _Mention(NamedTuple):
    name: str
    namespace: str  # Empty if the field does not say.
    kind: str  # Likewise.
    key: str


def _mentions(key: str, value: Any) -> Iterator[_Mention]:
    if isinstance(value, str):
        yield _Mention(value, "", "", key)
    elif isinstance(value, list):
        for element in value:
            yield from _mentions(key, element)
    elif isinstance(value, dict):
        name, namespace, kind = (value.get(field) for field in ("name", "namespace", "kind"))
        if isinstance(name, str):
            yield _Mention(name, str(namespace or ""), str(kind or ""), key)
        for inner_key, inner in value.items():
            if inner_key != "name":
                yield from _mentions(inner_key, inner)


def _fits(mention: _Mention, ref: Ref) -> bool:
    if mention.kind:
        return mention.kind == ref.kind
    key, kind = mention.key.lower(), ref.kind.lower()
    stem = _SUFFIX.sub("", key)
    for word in (stem, stem.removesuffix("s")):
        if word.endswith(kind) or (len(word) >= _SHORTEST_STEM and kind.endswith(word)):
            return True
    # `credentialsRef` names no kind, so it may mean any that could hold configuration.
    is_reference = key.endswith(("ref", "refs", "reference"))
    return is_reference and (ref.gk in _CREDENTIALS or kinds.is_custom(ref.group))


class References:
    """An index of the objects that a field might name."""

    def __init__(self, targets: Iterable[Ref]) -> None:
        self._by_name: dict[str, dict[str, list[Ref]]] = defaultdict(lambda: defaultdict(list))
        for ref in targets:
            self._by_name[ref.name][ref.namespace].append(ref)

    def referred_to_by(self, obj: Obj) -> set[Ref]:
        found: set[Ref] = set()
        for mention in _mentions("", obj.field("spec")):
            if namespaces := self._by_name.get(mention.name):
                namespace = mention.namespace or obj.ref.namespace
                # A cluster-scoped object that names no namespace may mean any.
                shelves = (
                    [namespaces.get(namespace, []), namespaces.get("", [])]
                    if namespace
                    else namespaces.values()
                )
                found.update(ref for shelf in shelves for ref in shelf if _fits(mention, ref))
        return found - {obj.ref}


def inventory_ref(entry: Any) -> Ref | None:
    """Reads an object reference, or the text form `namespace_name_group_kind`."""
    if isinstance(entry, str) and entry.count("_") >= 3:
        namespace, _, rest = entry.partition("_")
        name, group, kind = rest.rsplit("_", 2)
        return Ref(group, kind, namespace, name.replace("__", ":"))
    meta = dig(entry, "metadata") or entry
    if not (dig(entry, "kind") and dig(meta, "name")):
        return None
    group = entry.get("group") or entry.get("apiVersion", "").rpartition("/")[0]
    return Ref(group, entry["kind"], meta.get("namespace") or "", meta["name"])
