"""Argo CD. An Application restores its contents while it syncs by itself."""

from collections.abc import Iterator
from urllib.parse import urlsplit

from msgspec.structs import replace

from teardown.analysis.references import inventory_ref
from teardown.model import kinds, words
from teardown.model.conventions import keep_marker
from teardown.model.objects import Json, Obj, dig
from teardown.model.plan import Risk
from teardown.model.refs import Ref
from teardown.model.request import Options
from teardown.model.risks import RiskName
from teardown.model.selectors import Selector
from teardown.model.snapshot import Cluster
from teardown.planner.context import PlanContext
from teardown.planner.findings import Finding
from teardown.planner.reach.keep_policy import KeptBy
from teardown.planner.rules.risks.common import chains, keep
from teardown.targets.gitops.tool import LEAVE_CONTENTS, app_target, hooks_risk, selector_for
from teardown.targets.managers import Manager

APPLICATION = ("argoproj.io", "Application")
_SET = ("argoproj.io", "ApplicationSet")
_TRACKING_ID = "argocd.argoproj.io/tracking-id"
_TRACKING_LABELS = ("argocd.argoproj.io/instance", "app.kubernetes.io/instance")
_SKIP = "argocd.argoproj.io/skip-reconcile"
_REFRESH = "argocd.argoproj.io/refresh"
_CASCADE = "resources-finalizer.argocd.argoproj.io"
_PRE_DELETE = "pre-delete-finalizer.argocd.argoproj.io"
_POST_DELETE = "post-delete-finalizer.argocd.argoproj.io"
_HERE = {"kubernetes.default.svc", "kubernetes.default.svc.cluster.local"}
_WRITERS = {"argocd-controller", "argocd-application-controller"}


class Applications:
    """How to pause an Application, and what its finalizers would do."""

    gk = APPLICATION
    controller = "application-controller"

    def mark_on(self, obj: Obj) -> str | None:
        return tracked_by(obj)

    def marks_of(self, app: Obj) -> set[str]:
        return _names(app)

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

    def finalizers_in_the_way(self, options: Options, app: Obj) -> list[str]:
        # The cascade goes by Argo CD's own cache and settings, so no plan can say what it takes.
        unwanted = [_CASCADE, *([_PRE_DELETE, _POST_DELETE] if options.no_hooks else [])]
        return [name for name in app.finalizers if name.partition("/")[0] in unwanted]

    def objections(self, context: PlanContext, app: Obj) -> Iterator[Finding]:
        if _PRE_DELETE in app.finalizers and not context.options.no_hooks:
            yield hooks_risk(
                context,
                app,
                f"{app.ref} has PreDelete hooks. They are in its source, which only Argo CD "
                "reads, so they would run after its contents have gone.",
            )
        yield from _generators(context, app)
        yield from _unknown_marks(context, app)


APPLICATIONS = Applications()


def _generators(context: PlanContext, app: Obj) -> Iterator[Finding]:
    sets = [obj for obj in context.reach.of(_SET) if obj.ref in resources(app)]
    if busy := [obj.ref for obj in sets if context.snapshot.dependents(obj)]:
        yield Risk(
            RiskName.GENERATED_APPS,
            f"{words.describe(busy)} would take Applications along, and those delete their "
            "contents in Argo CD's own order. Empty its generators first.",
            chains(context, busy),
            (keep(context, "Leave it", busy),),
        )


def _unknown_marks(context: PlanContext, app: Obj) -> Iterator[Finding]:
    """Argo CD can be set to track by any label, in a ConfigMap that is never read."""
    kept = context.reach.kept
    objects = (context.snapshot.by_ref[ref] for ref in resources(app) if ref in kept)
    if refs := [
        obj.ref
        for obj in objects
        if _may_track(app, obj) and not (keep_marker(obj) or kept[obj.ref].by == KeptBy.FLAG)
    ]:
        yield Risk(
            RiskName.UNMARKED,
            f"{app.ref} lists {words.describe(refs)}, with no mark that teardown knows. If Argo CD "
            "tracks by a label of your own, remove only the app, and then use -l.",
            chains(context, refs),
            (LEAVE_CONTENTS, keep(context, f"Leave {words.agree(refs, 'it', 'them')}", refs)),
        )


def _may_track(app: Obj, obj: Obj) -> bool:
    if obj.ref.gk == kinds.CRD or _TRACKING_ID in obj.annotations or tracks(app, obj):
        return False
    named = not _names(app).isdisjoint(obj.labels.values())
    return named or (_was_synced(obj) and not tracked_by(obj))


def _was_synced(obj: Obj) -> bool:
    return any(writer.manager in _WRITERS for writer in obj.writers)


def resources(app: Obj) -> set[Ref]:
    return {ref for entry in app.each("status", "resources") if (ref := inventory_ref(entry))}


def _is_automated(app: Obj) -> bool:
    automated = app.field("spec", "syncPolicy", "automated")
    return automated is not None and dig(automated, "enabled") is not False


def tracked_by(obj: Obj) -> str | None:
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


def _names(app: Obj) -> set[str]:
    ref = app.ref
    beside_controller = app.field("status", "controllerNamespace") in (None, ref.namespace)
    return {f"{ref.namespace}_{ref.name}", *([ref.name] if beside_controller else [])}


def tracks(app: Obj, obj: Obj) -> bool:
    return tracked_by(obj) in _names(app)


def managers(context: PlanContext) -> Iterator[tuple[Manager, Ref]]:
    snapshot = context.snapshot
    if not snapshot.catalog.get(APPLICATION):
        return
    for app in context.reach.of(APPLICATION):
        for owner in app.owners:
            ref = snapshot.owner_ref(app, owner)
            if owner.gk == _SET and not snapshot.owner_is_gone(app, owner):
                target = (snapshot.catalog.argument(ref), "-n", ref.namespace)
                yield Manager(ref, "applicationset-controller", target), app.ref
    marked = {
        ref: entry.obj
        for ref, entry in context.reach.entries.items()
        if _TRACKING_ID in entry.obj.annotations or _was_synced(entry.obj)
    }
    if marked and snapshot.unlisted(APPLICATION, "", bodies=True):
        yield from _unread_managers(marked)
    for app in snapshot.known(APPLICATION) if marked else ():
        resting = app.terminating or app.annotations.get(_SKIP) == "true"
        if _is_automated(app) and not resting:
            # Whatever an Application calls its cluster, its mark on an object here settles it.
            here = not elsewhere(snapshot.cluster, app)
            manager = Manager(app.ref, APPLICATIONS.controller, app_target(app.ref))
            for entry in app.each("status", "resources"):
                wanted = not (dig(entry, "requiresPruning") or dig(entry, "hook"))
                obj = marked.get(listed) if wanted and (listed := inventory_ref(entry)) else None
                if obj and (here or tracks(app, obj)):
                    yield manager, obj.ref


def _unread_managers(marked: dict[Ref, Obj]) -> Iterator[tuple[Manager, Ref]]:
    """For a user who may not list Applications, the mark is all there is to go on."""
    for obj in marked.values():
        if mark := tracked_by(obj):
            namespace, _, name = mark.rpartition("_")
            ref = Ref(*APPLICATION, namespace, name)
            yield Manager(ref, APPLICATIONS.controller, app_target(ref), unread=True), obj.ref


def elsewhere(cluster: Cluster, app: Obj) -> str | None:
    """The destination, unless the Application itself shows it to be this cluster."""
    if server := app.field("spec", "destination", "server"):
        return None if is_here(cluster, str(server)) else str(server)
    name = app.field("spec", "destination", "name")
    return None if name == "in-cluster" else str(name or "which it does not name")


def is_here(cluster: Cluster, server: str) -> bool:
    host = server.removeprefix("https://").rstrip("/").removesuffix(":443")
    return host in (*_HERE, urlsplit(cluster.server).netloc.removesuffix(":443"))
