"""Claims with volumes of their own."""

from sandbox import manifests as m


def bound_claim(cluster, ns, name, policy):
    storage = {"accessModes": ["ReadWriteOnce"], "storageClassName": ""}
    volume = m.obj(
        "PersistentVolume",
        cluster.name(name),
        spec=storage
        | {
            "capacity": {"storage": "1Gi"},
            "persistentVolumeReclaimPolicy": policy,
            "csi": {"driver": "disk.example.org", "volumeHandle": name},
        },
    )
    request = {"volumeName": cluster.name(name), "resources": {"requests": {"storage": "1Gi"}}}
    claim = m.obj("PersistentVolumeClaim", name, ns, spec=storage | request)
    cluster.apply(volume)
    cluster.apply(claim)
    return claim
