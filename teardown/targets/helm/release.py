"""Adds a Helm release to a selection."""

import asyncio
import re
from functools import partial

from teardown.cluster.survey import Survey
from teardown.model import kinds, words
from teardown.model.conventions import HELM_HOOK
from teardown.model.errors import BadInput
from teardown.model.kinds import Catalog
from teardown.model.objects import Obj, dig
from teardown.model.request import Options, Targets
from teardown.model.snapshot import Snapshot
from teardown.planner.context import Selection, Target
from teardown.planner.reach.picks import Source
from teardown.targets.helm import records
from teardown.targets.helm.contents import HOLDERS, POST_DELETE, PRE_DELETE, ChartHook, Release
from teardown.targets.helm.rules import Uninstall, pre_delete_step, shared_crds

_ADDRESS = re.compile(r"(?:([a-z0-9-]{1,63})/)?([a-z0-9](?:[a-z0-9.-]{0,61}[a-z0-9])?)")
_POLICY = "helm.sh/resource-policy"
_INSTANCE_LABELS = ("app.kubernetes.io/instance", "release")


async def select_releases(
    survey: Survey, targets: Targets, options: Options, selection: Selection
) -> None:
    for text in targets.releases:
        if not (address := _ADDRESS.fullmatch(text)):
            raise BadInput(
                f"--release '{text}' is not NAME or NAMESPACE/NAME. `helm list -A` shows the names."
            )
        namespace = address[1] or targets.namespace
        await add_release(
            survey, address[2], namespace, options, selection, is_guess=not address[1]
        )


async def add_release(
    survey: Survey,
    name: str,
    namespace: str,
    options: Options,
    selection: Selection,
    *,
    is_guess: bool = False,
) -> None:
    """`namespace` is where the records are stored. Adding a release again changes nothing."""
    description = f"Helm release {namespace}/{name}"
    if any(target.description == description for target in selection.targets):
        return
    histories = await records.find_histories(survey, name, namespace)
    refs = [record.ref for history in histories for record in history]
    hint, is_elsewhere = ("", False) if refs else await records.near_match(survey, name, namespace)
    selection.add_target(
        Target(description, tuple(refs), hint, is_elsewhere and is_guess), Source.LISTED
    )
    selection.records.update(refs)

    for release in await read_releases(survey, histories):
        _pick_objects(survey.snapshot.catalog, release, options, selection)
        _pick_crd_folder(release, options, selection)
        _pick_hook_leftovers(release, options, selection)
        selection.rules.append(Uninstall(release))
        selection.pre_delete_hooks[pre_delete_step(release)] = set(release.objects)


async def read_releases(survey: Survey, histories: list[list[Obj]]) -> list[Release]:
    releases = []
    for history in histories:
        revisions, _ = await asyncio.gather(
            records.read_live_revisions(survey.api, history),
            survey.settle(partial(_list_ahead, history[0].ref.namespace)),
        )
        if revisions:
            releases.append(Release(survey.snapshot.catalog, history, revisions))
    return releases


def _list_ahead(namespace: str, snapshot: Snapshot) -> None:
    """The planner will ask for these, and asking while the record is read saves a round trip."""
    for kind in snapshot.catalog.stored():
        if kind.gk != kinds.NODE:
            snapshot.unlisted(kind.gk, namespace)


def _pick_objects(
    catalog: Catalog, release: Release, options: Options, selection: Selection
) -> None:
    for ref, annotations in release.objects.items():
        policy = None if options.purge else annotations.get(_POLICY)
        selection.pick_unless(ref, partial(_object_stays, release, policy))
    selection.repeatable.update(release.objects)  # The record goes last.
    absent = (ref for ref in release.objects if not catalog.get(ref.gk))
    if unserved := sorted({ref.kind for ref in absent if not catalog.dead_service(ref.group)}):
        selection.notes.append(f"The cluster no longer serves {words.some(unserved)}.")


def _pick_crd_folder(release: Release, options: Options, selection: Selection) -> None:
    if options.instances:
        selection.product_crds |= release.crds
        for ref in release.crds:
            selection.share(ref, partial(_other_owner, release))
    if options.purge:
        unowned = release.crd_folder - release.objects.keys()
        for ref in unowned:
            selection.pick_unless(ref, partial(_other_owner, release))
        selection.rules.append(partial(shared_crds, unowned))
    elif release.crd_files:
        selection.notes.append(f"The CRDs in crds/ of {release} stay; --purge removes them.")


def _pick_hook_leftovers(release: Release, options: Options, selection: Selection) -> None:
    """What the delete hooks make is theirs to clear, unless they are skipped."""
    selection.hooks.update(release.all_hooks)
    to_run = {hook.ref for event in (PRE_DELETE, POST_DELETE) for hook in release.hooks(event)}
    for ref, hook in release.all_hooks.items():
        if ref in to_run and ref.gk not in HOLDERS:
            abandoned = {PRE_DELETE, POST_DELETE}.issuperset(hook.stored.events)
            goes = options.no_hooks and (options.purge or abandoned)
        else:
            goes = options.purge
        if goes and ref not in release.objects:
            selection.pick_unless(ref, partial(_leftover_stays, release, hook))


def release_of(obj: Obj) -> tuple[str, str]:
    """The namespace and name that Helm marked it with, or empty ones."""
    namespace = obj.annotations.get("meta.helm.sh/release-namespace", "")
    return namespace, obj.annotations.get("meta.helm.sh/release-name", "")


def _other_owner(release: Release, obj: Obj) -> str | None:
    namespace, name = release_of(obj)
    if name and (namespace, name) != (release.namespace, release.name):
        return f"now part of Helm release {namespace}/{name}"
    return None


def _object_stays(release: Release, policy: str | None, obj: Obj) -> str | None:
    if release_of(obj) != (release.namespace, release.name):
        if HELM_HOOK in obj.annotations and (hook := release.all_hooks.get(obj.ref)):
            return _leftover_stays(release, hook, obj)  # A hook has taken the object's place.
        return _other_owner(release, obj) or f"no longer marked as part of Helm release {release}"
    return None if policy is None else f"marked {_POLICY} in the chart"


def _leftover_stays(release: Release, hook: ChartHook, obj: Obj) -> str | None:
    """Helm puts no owner on hooks, so a chart's own labels are all that tells releases apart."""
    labels = dig(hook.hook.manifest.content, "metadata", "labels")
    alike = all(dig(labels, key) == obj.labels.get(key) for key in _INSTANCE_LABELS)
    if HELM_HOOK in obj.annotations and alike:
        return _other_owner(release, obj)
    return f"only a namesake of a hook of Helm release {release}"
