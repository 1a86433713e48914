"""Finds which objects a manifest names. Only identity and annotations are read."""

import re
from collections.abc import Iterator
from typing import Any

from msgspec import Struct

from teardown.model.refs import Ref
from teardown.parsing.documents import TEMPLATE_ADVICE, faults_in, read_documents
from teardown.parsing.nodes import Fields, Malformed, Shape

_IDENTITY_KEYS = ("apiVersion", "kind", "metadata", "items", "name", "namespace")
_API_VERSION = re.compile(r"(?:([a-z0-9.-]*)/)?[a-z0-9-]+")
_KIND = re.compile(r"[A-Za-z][A-Za-z0-9-]*")
_PLACEHOLDER = re.compile(r"\{\{|\$[{(]|^\$[A-Z_]")
_NOT_A_PATH_SEGMENT = re.compile(r"^\.\.?$|^\s|\s$|[/%\ud800-\udfff]")
_OBJECT: dict[str, Shape] = {
    "apiVersion": None,
    "kind": None,
    "metadata": dict.fromkeys(("name", "generateName", "namespace", "annotations")),
    "Pulled": None,
    "resources": None,
}
_OBJECT["items"] = _OBJECT


class Entry(Struct, frozen=True, gc=False):
    ref: Ref
    annotations: dict[str, str]


def read_text(text: str | bytes, source: str, *, strict: bool = True) -> list[Entry]:
    """The objects in one text. There may be none, as in a Helm release that has only hooks.

    Unless `strict`, the last of two names wins, as it did when Helm installed the object.
    """
    with faults_in(source):
        documents = read_documents(text, _OBJECT)
        return [entry for line, root in documents for entry in _entries(root, line, strict)]


def _entries(
    node: Any, line: int, strict: bool, implied: tuple[str, str] = ("", "")
) -> Iterator[Entry]:
    if not isinstance(node, Fields):
        raise Malformed(line, "expected a Kubernetes object, with apiVersion, kind and metadata")
    version, kind = _text(node, "apiVersion"), _text(node, "kind")
    if not version and not kind:
        version, kind = implied
    metadata = _section(node, "metadata")
    if strict:
        _require_one_identity(node)
        _require_one_identity(metadata)
    marks = _section(metadata, "annotations").items()
    annotations = {key: str(value) for key, value in marks if isinstance(value, str)}
    # An object has a name and a list has none, which tells an AllowList from a PodList.
    if kind == "List" or (kind.endswith("List") and "items" in node and not metadata.get("name")):
        items = node.get("items") or []
        if not isinstance(items, list):
            raise Malformed(node.line, "items must be a list")
        for item in items:
            for entry in _entries(item, node.line, strict, (version, kind.removesuffix("List"))):
                # Helm reads its resource policy from the list, and applies it to the items.
                yield Entry(entry.ref, annotations | entry.annotations)
    else:
        group = _group(node, version, kind)
        ref = Ref(group, kind, _segment(metadata, "namespace"), _name(metadata))
        yield Entry(ref, annotations)


def _require_one_identity(fields: Fields) -> None:
    for key, line in (fields.conflicts or {}).items():
        if key in _IDENTITY_KEYS:
            advice = "keep one, or put --- between two manifests"
            raise Malformed(line, f"{key} is given twice with different values; {advice}")


def _group(node: Fields, version: str, kind: str) -> str:
    if not kind and "Pulled" in node:
        raise Malformed(
            node.line,
            "Helm's Pulled: and Digest: lines are not a manifest, and kubectl rejects them too; "
            "drop them with sed '/^Pulled:/d; /^Digest:/d'",
        )
    if version.startswith("kustomize.config.k8s.io/") or (not kind and "resources" in node):
        raise Malformed(
            node.line,
            "a kustomization is not a manifest; "
            "render it with kubectl kustomize DIR | teardown plan -f -",
        )
    if not _KIND.fullmatch(kind):
        raise Malformed(node.line, "kind is not a valid name" if kind else "the object has no kind")
    parsed = _API_VERSION.fullmatch(version)
    if not parsed:
        invalid = "apiVersion must look like v1 or apps/v1"
        raise Malformed(node.line, invalid if version else "the object has no apiVersion")
    return parsed[1] or ""


def _name(metadata: Fields) -> str:
    if name := _segment(metadata, "name"):
        return name
    reason = "the object has no metadata.name"
    if metadata.get("generateName"):
        reason += ", only generateName, so the cluster chose its name; select it with -l instead"
    raise Malformed(metadata.line, reason)


def _segment(metadata: Fields, key: str) -> str:
    value = _text(metadata, key)
    if _NOT_A_PATH_SEGMENT.search(value):
        rule = "it may not be . or .., hold / or %, or start or end with a space"
        raise Malformed(metadata.line, f"metadata.{key} is not valid: {rule}")
    return value


def _text(fields: Fields, key: str) -> str:
    value = fields.get(key)
    if value is None:
        return ""
    if isinstance(value, bool):
        return "true" if value else "false"
    if not isinstance(value, str):
        raise Malformed(fields.line, f"{key} must be text")
    if _PLACEHOLDER.search(value):
        raise Malformed(fields.line, f"{key} {TEMPLATE_ADVICE}")
    return str(value)


def _section(parent: Fields, key: str) -> Fields:
    section = parent.get(key)
    if section is None:
        section = Fields()
        section.line = parent.line
    if not isinstance(section, Fields):
        raise Malformed(parent.line, f"{key} must be a mapping")
    return section
