"""A stand-in for Rancher's local-path-provisioner, which is not a CSI driver."""

from sandbox import manifests as m

PROVISIONER = "rancher.io/local-path"
_NAME = "local-path-provisioner"


class LocalPath:
    """Nothing in its Pod spec spells the provisioner's name, and its volumes have no finalizer."""

    def __init__(self, namespace, storage_class, name=_NAME):
        rules = [
            m.rule("", "nodes persistentvolumeclaims configmaps", "get list watch"),
            m.rule("", "endpoints persistentvolumes pods", "*"),
            m.rule("storage.k8s.io", "storageclasses", "get list watch"),
        ]
        self._class = storage_class
        self.deployment = m.deployment(name, namespace, account=name, config_maps=[name])
        self.parts = [
            *m.rbac(name, namespace, rules),
            m.config_map(name, namespace),
            m.obj("StorageClass", storage_class, provisioner=PROVISIONER),
            self.deployment,
        ]

    def reclaim(self, process, volume):
        is_ours = volume["spec"].get("storageClassName") == self._class
        if is_ours and volume["status"].get("phase") == "Released":
            process.sleep(0.5)  # A helper Pod empties the folder.
            process.delete(volume)
