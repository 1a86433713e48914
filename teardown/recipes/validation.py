"""Finds the mistakes in a recipe, and says what was expected in their place."""

import re
from collections.abc import Iterable, Iterator
from difflib import SequenceMatcher, get_close_matches
from fnmatch import fnmatchcase
from typing import Any

import msgspec
from msgspec import Struct, structs

from teardown.model import kinds
from teardown.model.recipe import JobStep, PatchStep, Recipe, StopStep, WaitStep
from teardown.model.selectors import Selector, qualified

_PLAIN_TERMS = {
    "`str`": "text",
    "`str | null`": "text",
    "`array`": "a list",
    "`object`": "a mapping",
    "`object | null`": "a mapping",
    "`bool`": "true or false",
    "`int`": "a number",
    "`float`": "a number",
    "`null`": "nothing",
    "`bool | int | str | null`": "one plain value",
    "a list of length >= 1": "a list that is not empty",
    "a mapping of length >= 1": "a mapping that is not empty",
    "text of length >= 1": "text that is not empty",
}
_KIND = re.compile(r"[A-Z*?\[][\w*?\[\]!]*(\.[-a-z0-9*?\[\]!]+)*")
_KIND_FORM = "Expected `Kind` or `Kind.group`, such as Deployment or Certificate.cert-manager.io"


class _Container(Struct):
    name: str
    image: str


class _PodSpec(Struct, rename="camel"):
    containers: list[_Container]
    init_containers: list[_Container] = []
    service_account_name: str = ""
    volumes: list[dict[str, str | dict[str, Any]]] = []
    image_pull_secrets: list[dict[str, str]] = []


class _Template(Struct):
    spec: _PodSpec


class _JobSpec(Struct):
    """As much as the planner reads. The server checks the rest."""

    template: _Template


def schema() -> dict[str, Any]:
    results = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return results | msgspec.json.schema(Recipe)


def explain(error: msgspec.ValidationError, document: Any) -> str:
    """The decoder's complaint as `FIELD: problem`, with the choices that the schema allows."""
    problem, _, place = str(error).partition(" - at `")
    path = place.rpartition("$")[2].strip(".`")
    node, value = _locate(path, document)
    if unknown := re.fullmatch("Object contains unknown field `(.*)`", problem, re.DOTALL):
        path = f"{path}.{unknown[1]}".lstrip(".")
        problem = f"Unknown field. {_choices(unknown[1], node['properties'])}"
    elif missing := re.fullmatch("Object missing required field `(.*)`", problem):
        path = f"{path}.{missing[1]}".lstrip(".")
        options = _options(_locate(path, document)[0])
        problem = "This field is required" + (f". {_choices('', options)}" if options else "")
    elif problem.startswith("Invalid"):
        problem = f"{value!r} is not valid. {_choices(str(value), _options(node))}"
    else:
        problem = _plain(problem)
        if re.match("Expected text, got (true|a number)", problem):
            problem += ". Put the value in quotes"
    return f"{path.removesuffix('[...]') or 'top level'}: {problem}"


def _plain(problem: str) -> str:
    for term, plain in _PLAIN_TERMS.items():
        problem = problem.replace(term, plain)
    return problem


def _locate(path: str, value: Any) -> tuple[dict[str, Any], Any]:
    """The part of the schema, and of the document, at a path."""
    whole = schema()

    def resolve(node: dict[str, Any]) -> dict[str, Any]:
        if tags := node.get("discriminator", {}).get("mapping"):
            tag = str(value.get("do")) if isinstance(value, dict) else ""
            node = {"$ref": tags[tag]} if tag in tags else {"properties": {"do": {"enum": [*tags]}}}
        node = next((n for n in node.get("anyOf", ()) if n.get("type") != "null"), node)
        return dict(whole["$defs"][node["$ref"].rpartition("/")[2]]) if "$ref" in node else node

    node = resolve(whole)
    for key in re.findall(r"\w+", path):
        value = value[int(key)] if key.isdigit() else value.get(key)
        node = resolve(node["items"] if key.isdigit() else node["properties"][key])
    return node, value


def _options(node: dict[str, Any]) -> list[str]:
    return [str(option) for option in node.get("enum", ())]


def _choices(given: str, allowed: Iterable[str]) -> str:
    names = {name.lower(): name for name in allowed}
    near = get_close_matches(given.lower(), names, 1)
    hint = f"Did you mean `{names[near[0]]}`? " if near else ""
    return f"{hint}Expected one of: {', '.join(names.values())}"


def _parts(value: Any, path: str = "") -> Iterator[tuple[str, Struct]]:
    if isinstance(value, tuple):
        for index, element in enumerate(value):
            yield from _parts(element, f"{path}[{index}]")
    elif isinstance(value, Struct):
        yield path, value
        for field in structs.fields(value):
            yield from _parts(getattr(value, field.name), f"{path}.{field.encode_name}".lstrip("."))


def selectors(recipe: Recipe) -> list[tuple[str, Selector]]:
    return [(path, part) for path, part in _parts(recipe) if isinstance(part, Selector)]


def static_errors(recipe: Recipe) -> Iterator[str]:
    """What fits the schema, and still could never work."""
    for path, selector in selectors(recipe):
        for field, kind in (("kind", selector.kind), ("owner", selector.owner)):
            if kind and not _KIND.fullmatch(kind):
                yield f"{path}.{field}: {kind!r} is not a kind. {_KIND_FORM}"
        if selector.fields and ("", selector.kind) in (kinds.SECRET, kinds.CONFIG_MAP):
            yield f"{path}.fields: Only the metadata of a {selector.kind} is read. Use labels"
        for key in selector.fields:
            if key.startswith("metadata.") or not re.fullmatch(r"[^.\[\]]+(\.[^.\[\]]+)*", key):
                yield (
                    f"{path}.fields: {key!r} is never found. "
                    "Expected a path outside metadata, with no index, such as spec.containers.image"
                )
    for path, part in _parts(recipe):
        yield from (f"{path}.{fault}" for fault in _in_step(part))


def _in_step(step: Struct) -> Iterator[str]:
    if isinstance(step, WaitStep) and step.namespaces_from_env and not step.served_by:
        yield "namespacesFromEnv: Expected `servedBy` too, to say whose variable it is"
    if isinstance(step, StopStep):
        names = [name for gk in kinds.WORKLOADS for name in (gk[1], qualified(*gk))]
        for index, selector in enumerate(step.objects):
            if not any(fnmatchcase(name, selector.kind) for name in names):
                yield f"objects[{index}].kind: Expected a workload, such as Deployment"
    if isinstance(step, PatchStep) and any(fnmatchcase("Secret", s.kind) for s in step.objects):
        for key in sorted({"data", "stringData"} & step.merge.keys()):
            yield f"merge.{key}: A plan shows its patches, so it cannot write a Secret's values"
    if isinstance(step, JobStep):
        try:
            msgspec.convert(step.spec, _JobSpec)
        except msgspec.ValidationError as error:
            problem, _, place = str(error).partition(" - at `$")
            yield f"spec{place.rstrip('`')}: {_plain(problem)}"


def against_cluster(recipe: Recipe, catalog: kinds.Catalog) -> Iterator[str]:
    """Kinds that are surely typos. One that is merely not served may have been removed."""
    served = [qualified(*gk) for gk in sorted(catalog.kinds)]
    served += [kind for group, kind in sorted(catalog.kinds) if not kinds.is_custom(group)]
    for path, selector in selectors(recipe):
        found = selector.kinds(catalog)
        if selector.namespace != "*" and found and not any(kind.namespaced for kind in found):
            yield f"{path}.namespace: A {found[0].kind} has no namespace. Leave the field out"
        if found or selector.is_wild:
            continue
        near = [qualified(*kind.gk) for kind in catalog.named(selector.kind)]
        near += [name for name in served if _one_typo_apart(name, selector.kind)]
        if near:
            yield f"{path}.kind: The cluster has no {selector.kind}. Did you mean `{near[0]}`?"


def _one_typo_apart(one: str, other: str) -> bool:
    blocks = SequenceMatcher(None, one.lower(), other.lower()).get_matching_blocks()
    return sum(block.size for block in blocks) >= max(len(one), len(other)) - 1
