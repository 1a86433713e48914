"""Order that annotations declare for other tools."""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise

from teardown.model import conventions
from teardown.model.objects import Obj
from teardown.model.refs import Ref
from teardown.planner.context import PlanContext
from teardown.planner.findings import Finding, Need, Strength

_DEPENDENCY = re.compile(r"([^/]*)/(?:namespaces/([^/]+)/)?([^/]+)/([^/]+)")
_CHANGE_RULE = re.compile(r"delete (before|after) deleting (\S+)")
_WAVE = re.compile(r"\s*[-+]?\d{1,18}\s*")


def _declarers(context: PlanContext) -> list[Obj]:
    # Dependents only inherit such annotations, as a ReplicaSet does from its Deployment.
    collected = context.ownership.collecting_owners
    return [
        e.obj for r, e in context.reach.entries.items() if e.obj.annotations and r not in collected
    ]


def _values(obj: Obj, key: str) -> list[str]:
    return [value.strip() for name, value in obj.annotations.items() if name.startswith(key)]


def depends_on(context: PlanContext) -> Iterator[Finding]:
    for obj in _declarers(context):
        texts = obj.annotations.get(conventions.DEPENDS_ON, "").split(",")
        matches = (_DEPENDENCY.fullmatch(text.strip()) for text in texts if text)
        then = [Ref(m[1], m[3], m[2] or "", m[4]) for m in matches if m]
        yield Need([obj.ref], then, "after what declares that it depends on it")

        for value in _values(obj, conventions.DELETE_DEPENDENCY):
            terms = dict(term.strip().partition("=")[::2] for term in value.split(","))
            first = [
                other.ref
                for gk in context.reach.kinds()
                if terms.get("kind", gk[1]) == gk[1] and terms.get("group", gk[0]) == gk[0]
                for other in context.reach.of(gk)
                if terms.get("name", other.ref.name) == other.ref.name
                and other.ref.namespace in ("", terms.get("namespace", obj.ref.namespace))
            ]
            yield Need(first, [obj.ref], "after what it declares must go first")


def change_rules(context: PlanContext) -> Iterator[Finding]:
    groups: dict[str, list[Ref]] = defaultdict(list)
    rules: dict[tuple[str, str], list[Ref]] = defaultdict(list)
    for obj in _declarers(context):
        for group in _values(obj, conventions.CHANGE_GROUP):
            groups[group].append(obj.ref)
        for match in map(_CHANGE_RULE.fullmatch, _values(obj, conventions.CHANGE_RULE)):
            if match:
                rules[match[1], match[2]].append(obj.ref)
    for (when, group), refs in rules.items():
        first, then = (refs, groups[group]) if when == "before" else (groups[group], refs)
        yield Need(first, then, "as a change rule declares")


def sync_waves(context: PlanContext) -> Iterator[Finding]:
    """Waves were written for installing, so anything known about deleting outranks them."""
    waves: dict[int, set[Ref]] = defaultdict(set)
    for obj in _declarers(context):
        if _WAVE.fullmatch(wave := obj.annotations.get(conventions.SYNC_WAVE, "")):
            waves[int(wave)].add(obj.ref)
    if waves:
        declared = set().union(*waves.values())
        picked = context.selection.picks.keys() & context.reach.entries.keys()
        waves[0] |= picked - declared - context.ownership.collecting_owners.keys()
    for higher, lower in pairwise(sorted(filter(waves.get, waves), reverse=True)):
        yield Need(waves[higher], waves[lower], "after higher sync waves", Strength.REFERENCE)
