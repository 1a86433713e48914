"""Claims and snapshots whose deletion destroys data."""

from sandbox import manifests as m
from sandbox.client import Client
from tests.support.operators import MANAGE, operator

_APPROVED = {"api-approved.kubernetes.io": "unapproved, a stand-in"}
_BOUND = "pv.kubernetes.io/bind-completed"
_SIZE = {"storage": "1Gi"}
_DISK = {"accessModes": ["ReadWriteOnce"], "storageClassName": ""}


def claim_for(cluster, ns, name="data", **meta):
    """The manifest of a claim that is pending until `volume_for` has been applied."""
    spec = _DISK | {"volumeName": cluster.name(name), "resources": {"requests": _SIZE}}
    # Adding this later races the binder, which then retries only after 15 s.
    held = ["kubernetes.io/pvc-protection", *meta.pop("finalizers", ())]
    return m.obj("PersistentVolumeClaim", name, ns, spec=spec, finalizers=held, **meta)


def volume_for(cluster, name="data", policy="Delete"):
    source = {"capacity": _SIZE, "csi": {"driver": cluster.group, "volumeHandle": name}}
    return m.obj(
        "PersistentVolume",
        cluster.name(name),
        spec=_DISK | source | {"persistentVolumeReclaimPolicy": policy},
        annotations={"pv.kubernetes.io/provisioned-by": cluster.group},
        finalizers=["kubernetes.io/pv-protection"],
    )


def stored_data(cluster, ns, name="data", *, policy="Delete", manager=None, **meta):
    """A claim and its volume, once they are bound."""
    claim, volume = claim_for(cluster, ns, name, **meta), volume_for(cluster, name, policy)
    cluster.apply(volume)
    wait_phase(cluster, volume, "Available")
    cluster.apply(claim, manager=manager)
    wait_phase(cluster, volume, "Bound")
    # The binder often loses a race with itself here. A change spares it 15 s until its next try.
    binder = Client(cluster.api.acting_as(cluster.api.token, "kube-controller-manager"))
    binder.patch(claim, {"status": {"phase": "Bound"}}, "status")
    cluster.wait_until(lambda: _BOUND in cluster.get(claim)["metadata"].get("annotations", ()))
    return claim, volume


def wait_phase(cluster, obj, phase):
    cluster.wait_until(lambda: cluster.get(obj)["status"]["phase"] == phase, f"phase {phase}")


def start_provisioner(cluster):
    """It deletes each released volume that is set to be deleted."""

    def reclaim(process, volume):
        doomed = volume["spec"]["persistentVolumeReclaimPolicy"] == "Delete"
        if doomed and volume["status"]["phase"] == "Released":
            process.delete(volume)

    rules = [m.rule("", "persistentvolumes", MANAGE)]
    parts, workload = operator(cluster.namespace("csi"), rules, "provisioner")
    cluster.apply(parts)
    cluster.controller(workload).watch("PersistentVolume", reclaim).start()
    cluster.wait_ready(workload)


def snapshot(cluster, ns, name, policy, *, group=False):
    """A VolumeSnapshot, or a VolumeGroupSnapshot, and the content that it is bound to."""
    kind = "VolumeGroupSnapshot" if group else "VolumeSnapshot"
    api = f"{'group' if group else ''}snapshot.storage.k8s.io"
    crd = m.crd(api, kind, annotations=_APPROVED)
    content_crd = m.crd(api, f"{kind}Content", namespaced=False, annotations=_APPROVED)
    *_, taken = cluster.apply([crd, content_crd, m.obj(crd, name, ns, spec={"source": {}})])
    back = {"kind": kind, "name": name, "namespace": ns, "uid": taken["metadata"]["uid"]}
    spec = {"deletionPolicy": policy, "driver": cluster.group, f"v{kind[1:]}Ref": back}
    content = cluster.apply(m.obj(content_crd, cluster.name(name), spec=spec))
    status = {f"bound{kind}ContentName": cluster.name(name), "readyToUse": True}
    cluster.patch(taken, {"status": status}, "status")
    return taken, content
