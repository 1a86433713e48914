"""A stand-in for longhorn-manager v1.12.1. `replicas` and `remote` are the data that it keeps."""

from sandbox import manifests as m

GROUP = FINALIZER = "longhorn.io"
OBJECT_ONLY = "longhorn.io/delete-custom-resource-only"


class Longhorn:
    """The manager also serves the webhook, which denies the deletion of any Setting."""

    def __init__(self, cluster):
        self._cluster = cluster
        self.replicas, self.remote = {"ledger"}, {"monday"}
        self.namespace = home = cluster.name("longhorn")
        meta = {"labels": {"app.kubernetes.io/name": "longhorn"}}
        self.crds = [m.crd(GROUP, kind, **meta) for kind in ("Volume", "Backup", "Setting")]
        volumes, backups, settings = self.crds
        name = "longhorn-manager"
        self.manager = m.workload("DaemonSet", name, home, account=name, **meta)
        self.service = m.service("longhorn-admission-webhook", home, app=name, **meta)
        rbac = m.rbac(name, home, [m.rule(GROUP, "volumes backups settings", "*")], **meta)
        self.manifest = [*self.crds, *rbac, self.service, self.manager]
        self.volume = m.obj(volumes, "ledger", home)
        self.backup = m.obj(backups, "monday", home)
        self.flag = m.obj(settings, "deleting-confirmation-flag", home, value="false")

    def install(self):
        self._cluster.apply([m.namespace(self.namespace), self.manifest])
        return self.start()

    def start(self):
        """For a manifest that is already applied."""
        cluster = self._cluster
        cluster.apply([self.volume, self.backup, self.flag], manager="longhorn-manager")
        manager = cluster.controller(self.manager)
        manager.finalize(self.crds[0], FINALIZER, on_cleanup=self._erase_replicas)
        manager.finalize(self.crds[1], FINALIZER, on_cleanup=self._erase_backup).start()
        cluster.wait_finalizer([self.volume, self.backup], FINALIZER)

        denial = "setting can be modified but not deleted"
        server = cluster.admission_webhook(
            self.service, self.manager, lambda r: denial if r["operation"] == "DELETE" else None
        )
        self.webhook = m.webhook_configuration(
            "longhorn-webhook-validator", server.client_config, GROUP, "settings", "UPDATE DELETE"
        )
        cluster.apply(self.webhook, manager="longhorn-manager")
        cluster.wait_until(lambda: denial in str(cluster.delete_error(self.flag)), "the webhook")
        return self

    def set_state(self, state):
        self._cluster.patch(self.volume, {"status": {"state": state}}, "status")

    def _erase_replicas(self, _process, volume):
        self.replicas.discard(volume["metadata"]["name"])

    def _erase_backup(self, _process, backup):
        if OBJECT_ONLY not in backup["metadata"].get("labels", {}):
            self.remote.discard(backup["metadata"]["name"])
