"""Reads what the command line names: objects, manifests, API groups, apps and operators."""

import re
from collections.abc import Collection
from difflib import get_close_matches
from functools import partial
from typing import NamedTuple

from teardown.cluster.survey import Survey
from teardown.model import kinds, words
from teardown.model.errors import BadInput, TeardownError
from teardown.model.kinds import Catalog, Kind
from teardown.model.namespaces import is_namespace_name
from teardown.model.refs import Ref
from teardown.model.request import Options, Targets
from teardown.model.snapshot import EVERYWHERE
from teardown.planner.context import Selection, Target
from teardown.planner.reach.picks import KeepPattern, Source
from teardown.planner.rules.risks.staying import misplaced_manifest

_NAME = re.compile(r"(?!\.\.?$)[^/%]+")
_LOWER_CASE = ("", "apps", "batch", "apiextensions.k8s.io")
_FREELY_NAMED = (kinds.RBAC_GROUP, "certificates.k8s.io")
_PART = re.compile(r"[a-z0-9]([a-z0-9.-]*[a-z0-9])?")


def split_name(text: str) -> tuple[str, str]:
    kind, _, name = text.partition("/")
    if not kind or not _NAME.fullmatch(name):
        raise BadInput(f"'{text}' is not KIND/NAME, such as deploy/web.")
    return kind, name


def find_kind(catalog: Catalog, text: str) -> Kind | None:
    found = catalog.named(text)
    if len(found) > 1:
        choices = words.some(sorted(kind.resource for kind in found), 5)
        raise BadInput(f"'{text}' could mean {choices}. Give one of those names.")
    if not found and (service := catalog.dead_service(text.partition(".")[2])):
        raise TeardownError(f"Cannot look for {text}: APIService {service} does not answer.")
    return found[0] if found else None


def unknown_kind(catalog: Catalog, text: str) -> str:
    names = {name for kind in catalog.stored() for name in (kind.plural, *kind.aliases)}
    close = get_close_matches(text.lower(), sorted(names), 1, 0.75)
    advice = f"Did you mean {close[0]}?" if close else "`kubectl api-resources` lists the kinds."
    return f"The cluster has no kind '{text}'. {advice}"


def resolve(catalog: Catalog, text: str, namespace: str) -> Ref:
    kind_name, name = split_name(text)
    kind = find_kind(catalog, kind_name)
    if kind is None:
        raise BadInput(unknown_kind(catalog, kind_name))
    if re.search(r"[\s,]", name) and kind.group not in _FREELY_NAMED:
        raise BadInput(f"No {kind.kind} can be named {name!r}. Give each KIND/NAME by itself.")
    return _possible(kind.ref(namespace, name))


def _possible(ref: Ref) -> Ref:
    """An object that cannot exist would count as gone, while the one that was meant stays."""
    namespace = ref.name if ref.gk == kinds.NAMESPACE else ref.namespace
    if namespace and not is_namespace_name(namespace):
        raise BadInput(
            f"No Namespace can be named {namespace!r}: "
            "a name is up to 63 of a-z, 0-9 and inner dashes."
        )
    if ref.group in _LOWER_CASE and ref.name != ref.name.lower():
        raise BadInput(f"No {ref.kind} can be named {ref.name!r}: names are in lower case.")
    return ref


def _may_remove_kinds(catalog: Catalog, targets: Targets) -> bool:
    """If so, an unknown kind may be one that an earlier run of this very command removed."""
    named = (find_kind(catalog, split_name(text)[0]) for text in targets.names)
    return (
        any(kind and kind.gk == kinds.CRD for kind in named)
        or any(
            (targets.api_groups, targets.releases, targets.operators, targets.apps, targets.recipes)
        )
        or any(ref.gk == kinds.CRD for ref in targets.listed)
    )


async def select_named(survey: Survey, targets: Targets, _: Options, selection: Selection) -> None:
    catalog = survey.snapshot.catalog
    for text in targets.names:
        kind_name = split_name(text)[0]
        if find_kind(catalog, kind_name) is None and _may_remove_kinds(catalog, targets):
            selection.add_target(Target(text, (), unknown_kind(catalog, kind_name)), Source.NAMED)
        else:
            ref = resolve(catalog, text, targets.namespace)
            selection.add_target(Target(str(ref), (ref,), placed=(ref,)), Source.NAMED)
            selection.repeatable.add(ref)
            selection.resolved.add(ref)


async def select_listed(survey: Survey, targets: Targets, _: Options, selection: Selection) -> None:
    if not targets.files:
        return
    catalog = survey.snapshot.catalog
    refs = [catalog.place(ref, targets.namespace) for ref in targets.listed]
    sources = words.some("standard input" if name == "-" else name for name in targets.files)
    served = [r for r in refs if catalog.get(r.gk) and _possible(r).namespace]
    elsewhere = [ref for ref in served if ref.namespace != targets.namespace]
    resolves = (targets.names, targets.selectors, targets.releases, targets.operators, targets.apps)
    if elsewhere and targets.namespace_given and not any(resolves):
        raise BadInput(
            f"-n says {targets.namespace}, but {sources} names {words.describe(elsewhere)}. "
            "Leave -n out, or correct one of them."
        )
    placed = {new for old, new in zip(targets.listed, refs, strict=True) if not old.namespace}
    if placed := placed.intersection(served):
        selection.rules.append(partial(misplaced_manifest, placed, targets.namespace_given))
    description = f"{words.count(len(set(refs)), 'object')} in {sources}"
    selection.add_target(Target(description, tuple(refs), placed=tuple(placed)), Source.LISTED)
    selection.repeatable.update(refs)
    selection.resolved.update(set(refs).difference(targets.listed))
    crd_groups = {ref.name.partition(".")[2] for ref in refs if ref.gk == kinds.CRD}
    unserved = {r.kind for r in refs if not catalog.get(r.gk) and r.group not in crd_groups}
    if unserved:
        selection.notes.append(
            f"The cluster does not serve {words.some(sorted(unserved))}, so none exists."
        )


async def select_groups(survey: Survey, targets: Targets, _: Options, selection: Selection) -> None:
    if not targets.api_groups:
        return
    found = await survey.settle(lambda s: s.require_all(kinds.CRD, EVERYWHERE, bodies=False))
    crds = [crd.ref for crd in found]
    groups = sorted({crd.name.partition(".")[2] for crd in crds})
    for group in targets.api_groups:
        close = get_close_matches(group, groups, 1, 0.8)
        hint = f"There is a group {close[0]}." if close else ""
        refs = tuple(crd for crd in crds if crd.name.partition(".")[2] == group)
        selection.add_target(Target(f"API group {group}", refs, hint), Source.LISTED)


async def select_kept(
    survey: Survey, targets: Targets, options: Options, selection: Selection
) -> None:
    catalog = survey.snapshot.catalog
    for text in options.keep:
        kind_name, name = split_name(text) if "/" in text else (text, "")
        kind = find_kind(catalog, kind_name)
        if kind is None:
            raise BadInput(f"--keep {text}: {unknown_kind(catalog, kind_name)}")
        selection.keep_patterns.append(KeepPattern(text, kind.gk, name))


class Address(NamedTuple):
    """`[KIND/][NAMESPACE/]NAME`, the form that `--app` and `--operator` take."""

    kind: str  # In lower case; empty for any.
    namespace: str
    name: str
    is_guess: bool  # It gave no namespace, so this is the one that names are looked up in.


def parse_address(option: str, text: str, kinds: Collection[str], namespace: str) -> Address:
    parts = text.split("/")
    kind = parts.pop(0).lower() if parts[1:] and parts[0].lower() in kinds else ""
    if len(parts) > 2 or not all(map(_PART.fullmatch, parts)):
        raise BadInput(
            f"{option} '{text}' is not [KIND/][NAMESPACE/]NAME, "
            f"where KIND is one of {', '.join(kinds)}."
        )
    return Address(kind, parts[0] if parts[1:] else namespace, parts[-1], not parts[1:])
