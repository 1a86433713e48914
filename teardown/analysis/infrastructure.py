"""Reads what claims, volumes and Pods draw from classes, storage drivers and network plugins."""

import re
from collections.abc import Iterator

from teardown.analysis import workloads
from teardown.model import kinds
from teardown.model.objects import Obj, values_at
from teardown.model.refs import GroupKind, Ref

# The kind that names a part, the field that does, and the kind of the part.
FIELDS: tuple[tuple[GroupKind, str, GroupKind], ...] = (
    (kinds.CLAIM, "spec.storageClassName", kinds.STORAGE_CLASS),
    (kinds.CLAIM, "spec.volumeName", kinds.VOLUME),
    (kinds.VOLUME, "spec.storageClassName", kinds.STORAGE_CLASS),
    (kinds.VOLUME, "spec.csi.driver", kinds.CSI_DRIVER),
    (kinds.RESOURCE_CLAIM, "spec.devices.requests.exactly.deviceClassName", kinds.DEVICE_CLASS),
    (kinds.INGRESS, "spec.ingressClassName", kinds.INGRESS_CLASS),
    (kinds.GATEWAY, "spec.gatewayClassName", kinds.GATEWAY_CLASS),
)
_DRIVER_SIDECARS = re.compile(r"csi-(provisioner|attacher)|driver-registrar")
_SERVICE_HOST = re.compile(r"(?<![a-z0-9-])([a-z0-9-]+)\.([a-z0-9-]+)")
# A short name counts only where it is plainly a host: alone, in a URL, or before a port.
_LOCAL_HOST = re.compile(r"(?:^|//|@)([a-z0-9-]+)(?=$|[:/])|(?<![\w.-])([a-z0-9-]+):\d")
# What a provisioner logs in with to delete a volume or snapshot.
_DELETION_SECRETS = (
    "volume.kubernetes.io/provisioner-deletion-secret",
    "snapshot.storage.kubernetes.io/deletion-secret",
)
_NETWORK_PATHS = ("/etc/cni/net.d", "/opt/cni/bin")


def parts(obj: Obj) -> Iterator[Ref]:
    for user, path, part in FIELDS:
        if user == obj.ref.gk:
            yield from (Ref(*part, "", name) for name in values_at(obj.body, path))
    if obj.ref.gk == kinds.INGRESS and (name := obj.annotations.get("kubernetes.io/ingress.class")):
        yield Ref(*kinds.INGRESS_CLASS, "", name)
    if obj.ref.gk == kinds.VOLUME:
        for key, secret in (obj.field("spec", "csi") or {}).items():
            if key.endswith("SecretRef"):
                yield Ref(*kinds.SECRET, secret.get("namespace", ""), secret.get("name", ""))
    for stem in _DELETION_SECRETS if obj.annotations else ():
        if name := obj.annotations.get(f"{stem}-name"):
            yield Ref(*kinds.SECRET, obj.annotations.get(f"{stem}-namespace", ""), name)


def provisioner(volume: Obj) -> str:
    """The name of what deletes the volume, whether or not it is a CSI driver."""
    by = volume.annotations.get("pv.kubernetes.io/provisioned-by", "")
    return str(volume.field("spec", "csi", "driver") or by)


def _host_paths(workload: Obj) -> list[str]:
    return list(values_at(workloads.pod_spec(workload), "volumes.hostPath.path"))


def is_storage_driver(workload: Obj) -> bool:
    containers = workloads.containers(workloads.pod_spec(workload))
    return any(_DRIVER_SIDECARS.search(f"{c.get('name')} {c.get('image')}") for c in containers)


def _settings(workload: Obj) -> list[str]:
    containers = workloads.containers(workloads.pod_spec(workload))
    paths = ("args", "command", "env.value")
    return [text for path in paths for text in values_at(containers, path)]


def mentions(workload: Obj, name: str) -> bool:
    return any(name in text for text in (*_settings(workload), *_host_paths(workload)))


def called_services(workload: Obj) -> set[Ref]:
    """The Services that its containers' arguments or environment would name, if they exist."""
    found, home = set(), workload.ref.namespace
    for text in _settings(workload):
        found |= {Ref(*kinds.SERVICE, ns, name) for name, ns in _SERVICE_HOST.findall(text)}
        found |= {Ref(*kinds.SERVICE, home, a or b) for a, b in _LOCAL_HOST.findall(text)}
    return found


def is_network_plugin(workload: Obj) -> bool:
    return workload.ref.gk == kinds.DAEMON_SET and any(
        path.rstrip("/") in _NETWORK_PATHS for path in _host_paths(workload)
    )


def is_on_pod_network(workload: Obj) -> bool:
    return not workloads.pod_spec(workload).get("hostNetwork")


def kept_host_paths(workload: Obj) -> list[str]:
    """Directories that a workload makes on nodes, and that no API call can clean."""
    volumes = values_at(workloads.pod_spec(workload), "volumes.hostPath")
    return [
        volume["path"]
        for volume in volumes
        if volume["path"].startswith(("/var/lib/", "/data", "/mnt/", "/opt/"))
        and not volume["path"].startswith("/var/lib/kubelet")
    ]
