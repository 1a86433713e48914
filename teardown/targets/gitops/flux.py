"""Flux. A suspended app restores nothing, and deletes nothing when it goes."""

import hashlib
from collections.abc import Callable, Iterator
from functools import cache, partial

from msgspec.structs import replace

from teardown.cluster.survey import Survey
from teardown.model.objects import Json, Obj, dig
from teardown.model.refs import GroupKind, Ref
from teardown.model.request import Options
from teardown.model.selectors import Selector
from teardown.planner.context import PlanContext
from teardown.planner.findings import Finding
from teardown.planner.reach.selection import Selection, Source
from teardown.planner.rules.recipes.routes import inventory_ref
from teardown.targets.gitops.tool import app_target, hooks_risk, selector_for
from teardown.targets.helm.ordering import Uninstall
from teardown.targets.helm.records import find_histories
from teardown.targets.helm.release import add_release, read_releases
from teardown.targets.managers import Manager

_HELM_CHART = ("source.toolkit.fluxcd.io", "HelmChart")
_LONGEST_RELEASE_NAME = 53


class _Flux:
    gk: GroupKind
    controller: str

    def mark_on(self, obj: Obj) -> Ref | None:
        name = obj.labels.get(f"{self.gk[0]}/name")
        namespace = name and obj.labels.get(f"{self.gk[0]}/namespace")
        return Ref(*self.gk, namespace, name) if name and namespace else None

    def marks_of(self, app: Obj) -> set[Ref]:
        return {app.ref}

    async def remote(self, survey: Survey, app: Obj) -> str | None:
        return "set in spec.kubeConfig" if app.field("spec", "kubeConfig") else None

    def is_paused(self, app: Obj) -> bool:
        return bool(app.field("spec", "suspend"))

    def pause(self, token: str) -> Json:
        request = {"reconcile.fluxcd.io/requestedAt": token}
        return {"metadata": {"annotations": request}, "spec": {"suspend": True}}

    def unanswered(self, app: Obj, token: str) -> list[Selector]:
        itself = selector_for(app)
        answered = replace(itself, fields={"status.lastHandledReconcileAt": token})
        return [replace(itself, unless=(answered,))]

    def finalizers_in_the_way(self, options: Options, app: Obj) -> list[str]:
        return []

    def objections(self, context: PlanContext, app: Obj) -> Iterator[Finding]:
        yield from ()


class Kustomizations(_Flux):
    gk = ("kustomize.toolkit.fluxcd.io", "Kustomization")
    controller = "kustomize-controller"

    async def pick_contents(
        self, survey: Survey, app: Obj, options: Options, selection: Selection
    ) -> list[Ref] | None:
        contents = sorted(_inventory(app))
        for ref in contents:
            selection.pick_unless(ref, partial(self._stays, app.ref))
            selection.share(ref, partial(self._stays, app.ref))
        return None if app.field("status", "inventory") is None else contents

    def _stays(self, app: Ref, obj: Obj) -> str | None:
        owner = self.mark_on(obj)
        if owner == app:
            return None
        return f"now part of {owner}" if owner else f"no longer marked as part of {app}"


class HelmReleases(_Flux):
    gk = ("helm.toolkit.fluxcd.io", "HelmRelease")
    controller = "helm-controller"

    async def pick_contents(
        self, survey: Survey, app: Obj, options: Options, selection: Selection
    ) -> list[Ref] | None:
        name, ns = _release_name(app), app.field("status", "storageNamespace")
        if not ns:
            # A restore drops the status, and v2beta1 never set this. But until Flux has acted,
            # a release of that name is someone else's.
            ns = app.field("spec", "storageNamespace") or app.ref.namespace
            if not await self._has_installed(survey, app.ref, name, ns):
                return None
        await add_release(survey, name, ns, options, selection)
        releases = [rule.release for rule in selection.rules if isinstance(rule, Uninstall)]
        contents = [
            ref
            for release in releases
            if (release.name, release.record.ref.namespace) == (name, ns)
            for ref in (*release.objects, *(record.ref for record in release.history))
        ]
        if chart := app.field("status", "helmChart"):
            namespace, _, chart_name = chart.partition("/")
            contents.append(Ref(*_HELM_CHART, namespace, chart_name))
            selection.pick(contents[-1:], Source.LISTED)
        return contents

    async def _has_installed(self, survey: Survey, app: Ref, name: str, namespace: str) -> bool:
        """By the stored manifest, which a rerun still has when the objects have gone."""
        releases = await read_releases(survey, await find_histories(survey, name, namespace))
        stored = (labels for release in releases for labels in release.stored_labels())
        return any(self.mark_on(Obj(app, "", labels=labels)) == app for labels in stored)

    def objections(self, context: PlanContext, app: Obj) -> Iterator[Finding]:
        runs_hooks = not (context.options.no_hooks or context.options.orphan)
        if runs_hooks and app.field("spec", "uninstall", "disableHooks"):
            summary = f"{app.ref} disables its uninstall hooks, and this plan would run them."
            yield hooks_risk(context, app, summary)


KUSTOMIZATIONS, HELM_RELEASES = Kustomizations(), HelmReleases()


def _inventory(app: Obj) -> set[Ref]:
    entries = app.each("status", "inventory", "entries")
    return {ref for entry in entries if (ref := inventory_ref(dig(entry, "id")))}


def _release_name(app: Obj) -> str:
    """History has the name in use, which differs from the spec's while a rename is pending."""
    history = app.each("status", "history")
    if name := history and dig(history[0], "name"):
        return str(name)
    default = "-".join(filter(None, [app.field("spec", "targetNamespace"), app.ref.name]))
    name = str(app.field("spec", "releaseName") or default)
    if len(name) <= _LONGEST_RELEASE_NAME:
        return name
    return f"{name[:40]}-{hashlib.sha256(name.encode()).hexdigest()[:12]}"


def managers(context: PlanContext) -> Iterator[tuple[Manager, Ref]]:
    snapshot = context.snapshot
    inventory: Callable[[Ref], set[Ref]] = cache(lambda ref: _inventory(snapshot.by_ref[ref]))
    labelled = [entry.obj for entry in context.reach.entries.values() if entry.obj.labels]
    for tool in (KUSTOMIZATIONS, HELM_RELEASES):
        for obj in labelled:
            if not (owner := tool.mark_on(obj)):
                continue
            # Operators copy labels to what they make, so a label alone proves nothing.
            written = any(writer.manager == tool.controller for writer in obj.writers)
            app = snapshot.get(owner)
            if app is None or app.body is None:
                restores = written and snapshot.unreadable(owner) is not None
            else:
                listed = obj.ref in inventory(owner) if tool is KUSTOMIZATIONS else written
                restores = listed and not (app.terminating or tool.is_paused(app))
            if restores:
                unread = app is None or app.body is None
                yield Manager(owner, tool.controller, app_target(owner), unread), obj.ref
