"""Flux. A suspended app restores nothing, and deletes nothing when it goes."""

from collections.abc import Callable, Iterator
from functools import cache

from msgspec.structs import replace

from teardown.analysis.references import inventory_ref
from teardown.model.objects import Json, Obj, dig
from teardown.model.refs import GroupKind, Ref
from teardown.model.request import Options
from teardown.model.selectors import Selector
from teardown.model.snapshot import Check, Unseen
from teardown.planner.context import PlanContext
from teardown.planner.findings import Finding
from teardown.targets.gitops.tool import app_target, hooks_risk, selector_for
from teardown.targets.managers import Manager


class _Flux:
    """How to suspend either kind of Flux app, and tell what it deployed."""

    gk: GroupKind
    controller: str

    def mark_on(self, obj: Obj) -> Ref | None:
        name = obj.labels.get(f"{self.gk[0]}/name")
        namespace = name and obj.labels.get(f"{self.gk[0]}/namespace")
        return Ref(*self.gk, namespace, name) if name and namespace else None

    def marks_of(self, app: Obj) -> set[Ref]:
        return {app.ref}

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


class HelmReleases(_Flux):
    """Their contents are a Helm release, which teardown uninstalls itself."""

    gk = ("helm.toolkit.fluxcd.io", "HelmRelease")
    controller = "helm-controller"

    def objections(self, context: PlanContext, app: Obj) -> Iterator[Finding]:
        runs_hooks = not (context.options.no_hooks or context.options.orphan)
        if runs_hooks and app.field("spec", "uninstall", "disableHooks"):
            summary = f"{app.ref} disables its uninstall hooks, and this plan would run them."
            yield hooks_risk(context, app, summary)


KUSTOMIZATIONS, HELM_RELEASES = Kustomizations(), HelmReleases()


def inventory(app: Obj) -> set[Ref]:
    entries = app.each("status", "inventory", "entries")
    return {ref for entry in entries if (ref := inventory_ref(dig(entry, "id")))}


def managers(context: PlanContext) -> Iterator[tuple[Manager, Ref]]:
    snapshot = context.snapshot
    listed_by: Callable[[Ref], set[Ref]] = cache(lambda ref: inventory(snapshot.by_ref[ref]))
    labelled = [entry.obj for entry in context.reach.entries.values() if entry.obj.labels]
    for tool in (KUSTOMIZATIONS, HELM_RELEASES):
        for obj in labelled:
            if not (owner := tool.mark_on(obj)):
                continue
            # Operators copy labels to what they make, so a label alone proves nothing.
            written = any(writer.manager == tool.controller for writer in obj.writers)
            app = snapshot.get(Check.MANAGERS, owner)
            if app is None or app.body is None:
                restores = written and isinstance(snapshot.lookup(owner), Unseen)
            else:
                listed = obj.ref in listed_by(owner) if tool is KUSTOMIZATIONS else written
                restores = listed and not (app.terminating or tool.is_paused(app))
            if restores:
                unread = app is None or app.body is None
                yield Manager(owner, tool.controller, app_target(owner), unread), obj.ref
