"""Reads Pods, and the workloads that make them."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from teardown.analysis.graphs import related
from teardown.model import kinds
from teardown.model.objects import Json, Obj, dig, values_at
from teardown.model.refs import GroupKind, Ref
from teardown.model.snapshot import Check, Snapshot

_VOLUME_SOURCES = (
    ("secret", "secretName", kinds.SECRET),
    ("configMap", "name", kinds.CONFIG_MAP),
    ("persistentVolumeClaim", "claimName", kinds.CLAIM),
    ("csi.nodePublishSecretRef", "name", kinds.SECRET),
    ("azureFile", "secretName", kinds.SECRET),
    *((f"{t}.secretRef", "name", kinds.SECRET) for t in ("cephfs", "flexVolume", "iscsi", "rbd")),
    ("projected.sources.secret", "name", kinds.SECRET),
    ("projected.sources.configMap", "name", kinds.CONFIG_MAP),
)
_CONTAINER_SOURCES = (
    ("env.valueFrom.secretKeyRef", "name", kinds.SECRET),
    ("env.valueFrom.configMapKeyRef", "name", kinds.CONFIG_MAP),
    ("envFrom.secretRef", "name", kinds.SECRET),
    ("envFrom.configMapRef", "name", kinds.CONFIG_MAP),
)
_DEVICE_SOURCES = (
    ("", "resourceClaimName", kinds.RESOURCE_CLAIM),
    ("", "resourceClaimTemplateName", kinds.RESOURCE_CLAIM_TEMPLATE),
)
_CLUSTER_SOURCES = (
    ("priorityClassName", kinds.PRIORITY_CLASS),
    ("runtimeClassName", kinds.RUNTIME_CLASS),
    ("volumes.csi.driver", kinds.CSI_DRIVER),
    ("volumes.projected.sources.clusterTrustBundle.name", kinds.TRUST_BUNDLE),
    ("volumes.ephemeral.volumeClaimTemplate.spec.storageClassName", kinds.STORAGE_CLASS),
)
CLUSTER_PARTS = tuple(gk for _, gk in _CLUSTER_SOURCES)
LOCAL_PARTS: tuple[GroupKind, ...] = (kinds.ACCOUNT, kinds.SECRET, kinds.CONFIG_MAP, kinds.CLAIM)
LOCAL_PARTS += tuple(gk for _, _, gk in _DEVICE_SOURCES)


class Use(NamedTuple):
    ref: Ref
    optional: bool = False


def is_workload(ref: Ref) -> bool:
    return ref.gk in kinds.WORKLOADS


def template(workload: Obj) -> Json:
    if workload.ref.gk == kinds.POD:
        return {"metadata": {"labels": workload.labels}, "spec": workload.field("spec")}
    job = ("jobTemplate", "spec") if workload.ref.gk == kinds.CRON_JOB else ()
    return workload.field("spec", *job, "template") or {}


def pod_spec(workload: Obj) -> Json:
    return template(workload).get("spec") or {}


def containers(spec: Json) -> list[Json]:
    return [*(spec.get("initContainers") or ()), *(spec.get("containers") or ())]


def account(workload: Obj) -> Ref:
    name = pod_spec(workload).get("serviceAccountName") or "default"
    return Ref(*kinds.ACCOUNT, workload.ref.namespace, name)


def uses(workload: Obj) -> set[Use]:
    """What its Pods mount, read or run as."""
    spec, namespace = pod_spec(workload), workload.ref.namespace
    found = {Use(account(workload))}

    def note(parents: Any, sources: tuple[tuple[str, str, GroupKind], ...]) -> None:
        for path, key, gk in sources if parents else ():
            for source in values_at(parents, path):
                name = str(dig(source, key) or "")
                found.add(Use(Ref(*gk, namespace, name), bool(dig(source, "optional"))))

    note(spec.get("volumes"), _VOLUME_SOURCES)
    note([c for c in containers(spec) if "env" in c or "envFrom" in c], _CONTAINER_SOURCES)
    note(spec.get("resourceClaims"), _DEVICE_SOURCES)
    note(spec.get("imagePullSecrets"), (("", "name", kinds.SECRET),))
    for path, gk in _CLUSTER_SOURCES:
        found.update(Use(Ref(*gk, "", name)) for name in values_at(spec, path))
    return found


def claims_of(snapshot: Snapshot, stateful_set: Obj) -> list[Obj]:
    """The claims made from a StatefulSet's templates."""
    templates = stateful_set.each("spec", "volumeClaimTemplates")
    stems = {f"{dig(t, 'metadata', 'name')}-{stateful_set.ref.name}" for t in templates}
    claims = (
        snapshot.objects(Check.LEFTOVERS, kinds.CLAIM, stateful_set.ref.namespace) if stems else []
    )
    names = ((claim, claim.ref.name.rpartition("-")) for claim in claims)
    return [claim for claim, (stem, _, ordinal) in names if stem in stems and ordinal.isdigit()]


def _parent(snapshot: Snapshot, workload: Obj) -> Obj | None:
    return next((owner for owner in snapshot.owners(workload) if is_workload(owner.ref)), None)


def is_top(snapshot: Snapshot, workload: Obj) -> bool:
    return _parent(snapshot, workload) is None


def top(snapshot: Snapshot, workload: Obj) -> Obj:
    """The Deployment of a Pod, say. Built-in workloads nest at most three deep."""
    for _ in range(3):
        workload = _parent(snapshot, workload) or workload
    return workload


def family(snapshot: Snapshot, workload: Obj) -> list[Obj]:
    """A workload, with the workloads and Pods that it made."""
    return related(
        [workload], lambda obj: (d for d in snapshot.dependents(obj) if is_workload(d.ref))
    )


def pods(snapshot: Snapshot, workload: Obj) -> list[Obj]:
    members = family(snapshot, workload)
    return sorted((obj for obj in members if obj.ref.gk == kinds.POD), key=lambda pod: pod.ref)


def is_ready(pod: Obj) -> bool:
    return pod.condition("Ready").get("status") == "True"


def is_running(snapshot: Snapshot, workload: Obj) -> bool:
    """Whether one of its Pods is ready, or still within its grace period."""
    snapshot.bodies(Check.CONTROLLERS, kinds.WORKLOADS, workload.ref.namespace)
    return any(
        is_ready(pod) if pod.deletion is None else pod.deletion > snapshot.now
        for pod in pods(snapshot, workload)
    )


def may_be_running(snapshot: Snapshot, workload: Obj) -> bool:
    """Running, or its Pods could not be looked for."""
    chain = (kinds.REPLICA_SET, kinds.POD)
    unseen = [snapshot.unlisted(gk, workload.ref.namespace, bodies=True) for gk in chain]
    return is_running(snapshot, workload) or any(unseen)


def container_states(pod: Obj) -> Iterator[Json]:
    yield from pod.each("status", "initContainerStatuses")
    yield from pod.each("status", "containerStatuses")
