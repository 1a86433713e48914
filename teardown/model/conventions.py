"""Marks that other tools, and Kubernetes itself, leave on objects."""

from teardown.model.objects import Obj

# Key, and the values that mean "do not delete". None stands for any value.
_KEEP_ANNOTATIONS: dict[str, set[str] | None] = {
    "helm.sh/resource-policy": None,
    "kapp.k14s.io/delete-strategy": {"orphan"},
    "cli-utils.sigs.k8s.io/on-remove": {"keep"},
    "client.lifecycle.config.k8s.io/deletion": {"detach"},
    "argocd.argoproj.io/sync-options": {"delete=false", "delete=confirm"},
    "kluctl.io/skip-delete": {"true"},
    "kluctl.io/skip-delete-if-tags": {"true"},
    "werf.io/resource-policy": {"keep", "skip-delete"},
    "werf.io/ownership": {"anyone"},
}
_KEEP_LABELS_OR_ANNOTATIONS: dict[str, set[str] | None] = {
    "kustomize.toolkit.fluxcd.io/prune": {"disabled"},
    "kustomize.toolkit.fluxcd.io/reconcile": {"disabled"},
    "kustomize.toolkit.fluxcd.io/ssa": {"ignore"},
    "kor/used": {"true"},
}
_KEEP_MARKERS = _KEEP_ANNOTATIONS | _KEEP_LABELS_OR_ANNOTATIONS

_PAUSES = {
    "crossplane.io/paused": "true",
    "cluster.x-k8s.io/paused": None,
    "baremetalhost.metal3.io/paused": None,
    "strimzi.io/pause-reconciliation": "true",
}

DEPENDS_ON = "config.kubernetes.io/depends-on"
SYNC_WAVE = "argocd.argoproj.io/sync-wave"
CHANGE_GROUP = "kapp.k14s.io/change-group"
CHANGE_RULE = "kapp.k14s.io/change-rule"
DELETE_DEPENDENCY = "werf.io/delete-dependency-"


# Set on what a product's controllers made, so that a rerun still knows once they are gone.
GOES_WITH = "teardown/goes-with-namespace"
# Labels what a rerun could not otherwise find, once its owner has gone.
RERUN_MARK = "teardown/removal"
ORPHANED = "-orphaned"  # Ends the label where the owner goes with orphan propagation.
MADE_FOR = "teardown/recipe"
HELM_HOOK = "helm.sh/hook"
# Set on a hook's object, so that another run joins it instead of starting it again.
HOOK_ATTEMPT = "teardown/hook-attempt"

CRD_CLEANUP = "customresourcecleanup.apiextensions.k8s.io"
# Forcing these leaves objects in etcd, to return when the name is used again.
NEVER_FORCED = frozenset({"kubernetes", CRD_CLEANUP})
# Kubernetes defines these, but a driver that runs as a workload may be what clears them.
DRIVER_FINALIZERS = frozenset(
    {
        "external-provisioner.volume.kubernetes.io/finalizer",
        "service.kubernetes.io/load-balancer-cleanup",
    }
)
_BUILT_IN_FINALIZERS = {
    "orphan",
    "foregroundDeletion",
    "batch.kubernetes.io/job-tracking",
    "resource.kubernetes.io/delete-protection",
    "networking.k8s.io/service-cidr-finalizer",
    *NEVER_FORCED,
    *DRIVER_FINALIZERS,
}


def keep_marker(obj: Obj) -> str | None:
    for marks, markers in (
        (obj.annotations, _KEEP_MARKERS),
        (obj.labels, _KEEP_LABELS_OR_ANNOTATIONS),
    ):
        for key in sorted(marks.keys() & markers.keys()) if marks else ():
            values = {value.strip() for value in marks[key].lower().split(",")}
            keeping = markers[key]
            if keeping is None or values & keeping:
                return f"{key}: {marks[key]}"
    return None


def phase_done(phase: str) -> str:
    """The annotation with which a record notes that these hooks have succeeded."""
    return f"teardown/{phase}-done"


def is_built_in_finalizer(name: str) -> bool:
    return name in _BUILT_IN_FINALIZERS or name.startswith("kubernetes.io/")


def custom_finalizers(obj: Obj) -> list[str]:
    return [name for name in obj.finalizers if not is_built_in_finalizer(name)]


def has_cleanup(obj: Obj) -> bool:
    """Whether something other than Kubernetes itself has work to do before the object can go."""
    return any(n in DRIVER_FINALIZERS or not is_built_in_finalizer(n) for n in obj.finalizers)


def pause_marker(obj: Obj) -> str | None:
    """An annotation that makes a controller ignore the object, even once it is deleted."""
    found = (key for key in _PAUSES if key in obj.annotations)
    return next((key for key in found if _PAUSES[key] in (None, obj.annotations[key])), None)
