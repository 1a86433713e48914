"""Volumes that are folders on a node, with no CSI driver behind them."""

from sandbox import manifests as m
from sandbox import wait_until

_SIZE = {"storage": "1Gi"}


def host_claim(name, namespace, storage_class, **meta):
    spec = {"accessModes": ["ReadWriteOnce"], "storageClassName": storage_class}
    spec |= {"resources": {"requests": _SIZE}}
    return m.obj("PersistentVolumeClaim", name, namespace, spec=spec, **meta)


def host_volume(name, claim, policy, provisioner=""):
    """Reserved for a live claim, as a provisioner makes it. No folder is ever made or emptied."""
    spec = {
        "accessModes": claim["spec"]["accessModes"],
        "storageClassName": claim["spec"]["storageClassName"],
        "capacity": _SIZE,
        "persistentVolumeReclaimPolicy": policy,
        "hostPath": {"path": f"/nonexistent/{name}"},
        "claimRef": {field: claim["metadata"][field] for field in ("namespace", "name", "uid")},
    }
    made_by = {"pv.kubernetes.io/provisioned-by": provisioner} if provisioner else None
    return m.obj("PersistentVolume", name, spec=spec, annotations=made_by)


def wait_bound(client, claim):
    wait_until(lambda: client.get(claim)["status"]["phase"] == "Bound", "the claim to be bound")
