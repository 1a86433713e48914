"""A stand-in for the Rook operator v1.20.6. `pools` is what Ceph holds."""

import time

from sandbox import manifests as m

GROUP = "ceph.rook.io"
PROTECTION = "ceph.rook.io/disaster-protection"
CONFIRMATION = "yes-really-destroy-data"
WIPE_DELAY = 5  # The operator looks this often for the daemons to be gone.


class Rook:
    def __init__(self, cluster):
        self._cluster = cluster
        self._wipe_at = None
        self.pools = {"replicapool"}
        self.namespace = home = cluster.name("rook")
        meta = {"labels": {"app.kubernetes.io/part-of": "rook-ceph-operator"}}
        self.crds = [m.crd(GROUP, "CephCluster"), m.crd(GROUP, "CephBlockPool")]
        self.operator = m.deployment("rook-ceph-operator", home, account="rook-ceph-system", **meta)
        rules = [
            m.rule(GROUP, "cephclusters cephblockpools"),
            m.rule("", "secrets"),
            m.rule("batch", "jobs", "*"),
        ]
        self.wipe_account = m.service_account("rook-ceph-default", home, **meta)
        self.ceph = m.obj(self.crds[0], "rook-ceph", home, spec={})
        self.pool = m.obj(self.crds[1], "replicapool", home, spec={})
        rbac = m.rbac("rook-ceph-system", home, rules, **meta)
        self.manifest = [*self.crds, *rbac, self.wipe_account, self.operator, self.ceph, self.pool]
        self.keys = m.secret("rook-ceph-mon", home)
        self.wipe = m.job(
            "cluster-cleanup-job-node",
            home,
            account="rook-ceph-default",
            exit_after=1,
            labels={"app": "rook-ceph-cleanup"},
        )

    def install(self):
        cluster, home = self._cluster, self.namespace
        cluster.apply([m.namespace(home), self.manifest])
        owners = [cluster.get(self.ceph)]
        keys = m.secret("rook-ceph-mon", home, owners=owners, finalizers=[PROTECTION])
        cluster.apply(keys, manager="rook")
        operator = cluster.controller(self.operator, "rook").every(0.2, self._start_wipe)
        operator.finalize(self.crds[0], f"cephcluster.{GROUP}", on_cleanup=self._delete_cluster)
        operator.finalize(self.crds[1], f"cephblockpool.{GROUP}", on_cleanup=self._delete_pool)
        operator.start()
        cluster.wait_finalizer(self.ceph, f"cephcluster.{GROUP}")
        cluster.wait_finalizer(self.pool, f"cephblockpool.{GROUP}")
        return self

    def _delete_pool(self, _process, pool):
        self.pools.discard(pool["metadata"]["name"])

    def _delete_cluster(self, process, ceph):
        if process.list(self.crds[1], self.namespace):
            return False
        if ceph["spec"].get("cleanupPolicy", {}).get("confirmation") == CONFIRMATION:
            self._wipe_at = time.monotonic() + WIPE_DELAY
        if keys := process.get(self.keys):
            process.remove_finalizer(keys, PROTECTION)
        return True

    def _start_wipe(self, process):
        if self._wipe_at and time.monotonic() > self._wipe_at:
            process.apply(self.wipe)
            self._wipe_at = None
