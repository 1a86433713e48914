"""Kubernetes objects as plain dicts, and ways to name them."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple, TypeAlias

from sandbox.errors import SandboxError

Obj: TypeAlias = dict[str, Any]
Objs: TypeAlias = Obj | Iterable["Objs"]
# A built-in kind ("Pod"), any kind in full ("example.org/v1/Dam"), or the CRD that defines it.
Kind: TypeAlias = str | Obj

_BUILT_IN = {
    "v1": "Namespace Node Pod Service Endpoints ServiceAccount Secret ConfigMap Event "
    "PersistentVolume PersistentVolumeClaim ReplicationController ResourceQuota LimitRange",
    "apps/v1": "Deployment ReplicaSet StatefulSet DaemonSet ControllerRevision",
    "batch/v1": "Job CronJob",
    "policy/v1": "PodDisruptionBudget",
    "rbac.authorization.k8s.io/v1": "Role RoleBinding ClusterRole ClusterRoleBinding",
    "apiextensions.k8s.io/v1": "CustomResourceDefinition",
    "apiregistration.k8s.io/v1": "APIService",
    "admissionregistration.k8s.io/v1": "ValidatingWebhookConfiguration "
    "MutatingWebhookConfiguration ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding",
    "coordination.k8s.io/v1": "Lease",
    "discovery.k8s.io/v1": "EndpointSlice",
    "networking.k8s.io/v1": "Ingress IngressClass NetworkPolicy",
    "node.k8s.io/v1": "RuntimeClass",
    "scheduling.k8s.io/v1": "PriorityClass",
    "storage.k8s.io/v1": "StorageClass CSIDriver VolumeAttachment",
}
_API_VERSIONS = {kind: version for version, kinds in _BUILT_IN.items() for kind in kinds.split()}


class Key(NamedTuple):
    """An object's identity, whatever its version."""

    group: str
    kind: str
    namespace: str
    name: str


def key_of(obj: Obj) -> Key:
    meta = obj["metadata"]
    group = obj["apiVersion"].rpartition("/")[0]
    return Key(group, obj["kind"], meta.get("namespace", ""), meta["name"])


def type_of(kind: Kind) -> tuple[str, str]:
    """The apiVersion and kind. A CRD stands for its instances, at the storage version."""
    if isinstance(kind, dict):
        spec = kind["spec"]
        version = next(version["name"] for version in spec["versions"] if version["storage"])
        return f"{spec['group']}/{version}", spec["names"]["kind"]
    api_version, _, name = kind.rpartition("/")
    if not api_version and name not in _API_VERSIONS:
        raise SandboxError(f"Write the kind {name!r} as GROUP/VERSION/{name}, or pass its CRD.")
    return api_version or _API_VERSIONS[name], name


def kind_of(obj: Obj) -> str:
    return f"{obj['apiVersion']}/{obj['kind']}"


def ref(kind: Kind, name: str, namespace: str | None = None) -> Obj:
    """The least that names an object."""
    api_version, kind_name = type_of(kind)
    meta = {"name": name, "namespace": namespace} if namespace else {"name": name}
    return {"apiVersion": api_version, "kind": kind_name, "metadata": meta}


def flatten(objs: Objs) -> Iterator[Obj]:
    if isinstance(objs, dict):
        yield objs
    else:
        for item in objs:
            yield from flatten(item)


def finalizers_of(obj: Obj) -> list[str]:
    return list(obj["metadata"].get("finalizers") or ())


def is_terminating(obj: Obj) -> bool:
    return "deletionTimestamp" in obj["metadata"]


def has_condition(obj: Obj | None, condition: str) -> bool:
    conditions = (obj or {}).get("status", {}).get("conditions") or ()
    return any(each["type"] == condition and each["status"] == "True" for each in conditions)
