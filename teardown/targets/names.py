"""Objects given as `KIND/NAME`, in manifests, or by API group."""

import re
from difflib import get_close_matches
from functools import partial

from teardown.cluster.survey import Survey
from teardown.model import kinds, words
from teardown.model.errors import BadInput, TeardownError
from teardown.model.kinds import Catalog, Kind
from teardown.model.namespaces import is_namespace_name
from teardown.model.refs import Ref
from teardown.model.request import Options, Targets
from teardown.model.snapshot import EVERYWHERE
from teardown.planner.reach.selection import KeepPattern, Selection, Source
from teardown.planner.rules.risks.staying import misplaced_manifest

_NAME = re.compile(r"(?!\.\.?$)[^/%]+")
_FREELY_NAMED = (kinds.RBAC_GROUP, "certificates.k8s.io")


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
    if kind.gk == kinds.NAMESPACE and not is_namespace_name(name):
        raise BadInput(
            f"No Namespace can be named {name!r}: a name is up to 63 of a-z, 0-9 and inner dashes."
        )
    return kind.ref(namespace, name)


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
            selection.add_target(text, (), Source.NAMED, unknown_kind(catalog, kind_name))
        else:
            ref = resolve(catalog, text, targets.namespace)
            selection.add_target(str(ref), [ref], Source.NAMED)


def place(catalog: Catalog, ref: Ref, namespace: str) -> Ref:
    """Where a manifest's object lives: it may name no namespace, or one that does not apply."""
    kind = catalog.get(ref.gk)
    if kind is None:
        # Counting `kind: deployment`, or a kind whose group has moved, as gone would be a lie.
        built_in = ref.group == "extensions" or not kinds.is_custom(ref.group)
        alike = [k for k in catalog.stored() if k.kind.lower() == ref.kind.lower()]
        moved = [k for k in alike if built_in and not kinds.is_custom(k.group)]
        kind = next((k for k in alike if k.group == ref.group or k in moved), None)
    return kind.ref(ref.namespace or namespace, ref.name) if kind else ref


async def select_listed(survey: Survey, targets: Targets, _: Options, selection: Selection) -> None:
    if not targets.files:
        return
    catalog = survey.snapshot.catalog
    refs = [place(catalog, ref, targets.namespace) for ref in targets.listed]
    sources = words.some("standard input" if name == "-" else name for name in targets.files)
    served = [ref for ref in refs if ref.namespace and catalog.get(ref.gk)]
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
    selection.add_target(
        f"{words.count(len(set(refs)), 'object')} in {sources}", refs, Source.LISTED
    )
    crd_groups = {ref.name.partition(".")[2] for ref in refs if ref.gk == kinds.CRD}
    unserved = {r.kind for r in refs if not catalog.get(r.gk) and r.group not in crd_groups}
    if unserved:
        selection.notes.append(
            f"The cluster does not serve {words.some(sorted(unserved))}, so none exists."
        )


async def select_groups(survey: Survey, targets: Targets, _: Options, selection: Selection) -> None:
    if not targets.api_groups:
        return
    if failure := await survey.settle(lambda snapshot: snapshot.failure(kinds.CRD, EVERYWHERE)):
        raise TeardownError(f"Cannot list CRDs: {failure.message}")
    crds = [crd.ref for crd in survey.snapshot.known(kinds.CRD)]
    groups = sorted({crd.name.partition(".")[2] for crd in crds})
    for group in targets.api_groups:
        close = get_close_matches(group, groups, 1, 0.8)
        hint = f"There is a group {close[0]}." if close else ""
        refs = [crd for crd in crds if crd.name.partition(".")[2] == group]
        selection.add_target(f"API group {group}", refs, Source.LISTED, hint)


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
