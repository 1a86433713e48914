"""Argo CD. An Application restores its contents while it syncs by itself."""

from collections.abc import Iterator
from functools import partial
from urllib.parse import urlsplit

from msgspec.structs import replace

from teardown.cluster.survey import Survey
from teardown.model import kinds, words
from teardown.model.objects import Json, Obj, dig
from teardown.model.plan import Risk
from teardown.model.refs import Ref
from teardown.model.request import Options
from teardown.model.selectors import Selector
from teardown.model.snapshot import Snapshot
from teardown.planner.findings import Finding
from teardown.planner.recipes.routes import inventory_ref
from teardown.planner.risks.common import chains, keep
from teardown.planner.scene import Scene
from teardown.planner.selection import Selection
from teardown.targets.gitops.tool import app_target, hooks_risk, selector_for
from teardown.targets.managers import Manager, read_all

APPLICATION = ("argoproj.io", "Application")
_SET = ("argoproj.io", "ApplicationSet")
_TRACKING_ID = "argocd.argoproj.io/tracking-id"
_TRACKING_LABELS = ("argocd.argoproj.io/instance", "app.kubernetes.io/instance")
_SKIP = "argocd.argoproj.io/skip-reconcile"
_REFRESH = "argocd.argoproj.io/refresh"
_CASCADE = "resources-finalizer.argocd.argoproj.io"
_PRE_DELETE = "pre-delete-finalizer.argocd.argoproj.io"
_POST_DELETE = "post-delete-finalizer.argocd.argoproj.io"
_WRITERS = {"argocd-controller", "argocd-application-controller"}
_HERE = {"kubernetes.default.svc", "kubernetes.default.svc.cluster.local"}


class Applications:
    gk = APPLICATION
    controller = "application-controller"

    def remote(self, snapshot: Snapshot, app: Obj) -> str | None:
        if server := app.field("spec", "destination", "server"):
            host = str(server).removeprefix("https://").rstrip("/").removesuffix(":443")
            here = host in (*_HERE, urlsplit(snapshot.cluster.server).netloc.removesuffix(":443"))
            return None if here else str(server)
        name = app.field("spec", "destination", "name")
        return None if name == "in-cluster" else str(name or "which it does not name")

    async def pick_contents(
        self, survey: Survey, app: Obj, options: Options, selection: Selection
    ) -> list[Ref]:
        contents = sorted(_resources(app) - {app.ref})
        others: list[Obj] = []
        if options.purge and any(ref.gk == kinds.CRD for ref in contents):
            everyone = await survey.settle(lambda snapshot: read_all(snapshot, APPLICATION, ""))
            others = [other for other in everyone if other.ref != app.ref]
        for ref in contents:
            selection.pick_unless(ref, partial(_stays, app, others, options))
        if "status" not in (app.body or {}):
            selection.notes.append(f"{app.ref} has no status, so it names nothing to remove.")
        return contents

    def is_paused(self, app: Obj) -> bool:
        return not (_is_automated(app) or app.field("operation") or _SKIP in app.annotations)

    def pause(self, token: str) -> Json:
        # An Application that the controller skips would never lose its finalizers.
        return {
            "metadata": {"annotations": {_REFRESH: "normal", _SKIP: None}},
            "spec": {"syncPolicy": {"automated": None}},
            "operation": None,
        }

    def unanswered(self, app: Obj, token: str) -> list[Selector]:
        itself = selector_for(app)
        refreshing = replace(itself, annotations={_REFRESH: "*"})
        return [refreshing, replace(itself, fields={"operation": "*"})]

    def finalizers_in_the_way(self, scene: Scene, app: Obj) -> list[str]:
        unwanted = [_PRE_DELETE, _POST_DELETE] if scene.options.no_hooks else []
        staying = (ref for ref in sorted(_resources(app)) if ref not in scene.reach)
        if any([_cascade_takes(app, scene.snapshot.get(ref)) for ref in staying]):
            unwanted.append(_CASCADE)
        return [name for name in app.finalizers if name.partition("/")[0] in unwanted]

    def objections(self, scene: Scene, app: Obj) -> Iterator[Finding]:
        if _PRE_DELETE in app.finalizers and not scene.options.no_hooks:
            yield hooks_risk(
                scene,
                app,
                f"{app.ref} has PreDelete hooks. They are in its source, which only Argo CD "
                "reads, so they would run after its contents have gone.",
            )
        yield from _generators(scene, app)


APPLICATIONS = Applications()


def _generators(scene: Scene, app: Obj) -> Iterator[Finding]:
    sets = [obj for obj in scene.reach.of(_SET) if obj.ref in _resources(app)]
    if busy := [obj.ref for obj in sets if scene.snapshot.dependents(obj.uid)]:
        yield Risk(
            "generated-apps",
            f"{words.describe(busy)} would take Applications along, and those delete their "
            "contents in Argo CD's own order. Empty its generators first.",
            chains(scene, busy),
            (keep(scene, "Leave it", busy),),
        )


def _resources(app: Obj) -> set[Ref]:
    return {ref for entry in app.each("status", "resources") if (ref := inventory_ref(entry))}


def _is_automated(app: Obj) -> bool:
    automated = app.field("spec", "syncPolicy", "automated")
    return automated is not None and dig(automated, "enabled") is not False


def _tracked_by(obj: Obj) -> str | None:
    """The name in the object's mark. An annotation copied from another object does not count."""
    if mark := obj.annotations.get(_TRACKING_ID):
        name, _, rest = mark.partition(":")
        kind, _, path = rest.partition(":")
        namespace, _, own_name = path.partition("/")
        ref = obj.ref
        # Cluster-scoped objects are marked with the destination's namespace.
        is_own = (kind, own_name) == (f"{ref.group}/{ref.kind}", ref.name)
        return name if is_own and ref.namespace in ("", namespace) else None
    return next((obj.labels[key] for key in _TRACKING_LABELS if key in obj.labels), None)


def _tracks(app: Obj, obj: Obj) -> bool:
    ref = app.ref
    at_home = app.field("status", "controllerNamespace") in (None, ref.namespace)
    return _tracked_by(obj) in (f"{ref.namespace}_{ref.name}", ref.name if at_home else "")


def _app_options(app: Obj) -> list[str]:
    return app.each("spec", "syncPolicy", "syncOptions")


def _stays(app: Obj, others: list[Obj], options: Options, obj: Obj) -> str | None:
    if obj.ref.gk == kinds.CRD:  # Argo CD neither marks nor deletes these.
        if not options.purge:
            return "Argo CD leaves CRDs; --purge removes them"
        sharer = next((other.ref for other in others if obj.ref in _resources(other)), None)
        return f"also part of {sharer}" if sharer else None
    if not _tracks(app, obj):
        name = _tracked_by(obj)
        return f"now marked as part of {name}" if name else f"not marked as part of {app.ref}"
    marker = next((o for o in _app_options(app) if o in ("Delete=false", "Delete=confirm")), None)
    return f"{app.ref} sets {marker}" if marker and not options.purge else None


def _cascade_takes(app: Obj, obj: Obj | None) -> bool:
    if obj is None or obj.ref.gk == kinds.CRD or not _tracks(app, obj):
        return False
    options = obj.annotations.get("argocd.argoproj.io/sync-options", "").split(",")
    keeps = obj.annotations.get("helm.sh/resource-policy") == "keep"
    return not (keeps or "Delete=false" in map(str.strip, options))


def managers(scene: Scene) -> Iterator[tuple[Manager, Ref]]:
    snapshot = scene.snapshot
    if not snapshot.catalog.get(APPLICATION):
        return
    for app in scene.reach.of(APPLICATION):
        for owner in app.owners:
            ref = snapshot.owner_ref(app, owner)
            if owner.gk == _SET and not snapshot.owner_is_gone(app, owner):
                target = (snapshot.catalog.argument(ref), "-n", ref.namespace)
                yield Manager(ref, "applicationset-controller", target), app.ref
    marked = {
        ref: entry.obj
        for ref, entry in scene.reach.entries.items()
        if _TRACKING_ID in entry.obj.annotations
        or any(writer.manager in _WRITERS for writer in entry.obj.writers)
    }
    if marked and snapshot.failure(APPLICATION, "", bodies=True):
        yield from _unread_managers(marked)
    for app in snapshot.known(APPLICATION) if marked else ():
        resting = app.terminating or app.annotations.get(_SKIP) == "true"
        if _is_automated(app) and not (resting or APPLICATIONS.remote(snapshot, app)):
            manager = Manager(app.ref, APPLICATIONS.controller, app_target(app.ref))
            for entry in app.each("status", "resources"):
                wanted = not (dig(entry, "requiresPruning") or dig(entry, "hook"))
                if wanted and (listed := inventory_ref(entry)) and listed in marked:
                    yield manager, listed


def _unread_managers(marked: dict[Ref, Obj]) -> Iterator[tuple[Manager, Ref]]:
    """For a user who may not list Applications, the mark is all there is to go on."""
    for obj in marked.values():
        if mark := _tracked_by(obj):
            namespace, _, name = mark.rpartition("_")
            ref = Ref(*APPLICATION, namespace, name)
            yield Manager(ref, APPLICATIONS.controller, app_target(ref), unread=True), obj.ref
