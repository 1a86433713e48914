"""A stand-in for the Rook operator v1.20.6. `pools` and `buckets` are what Ceph holds."""

import time

from sandbox import manifests as m

GROUP = "ceph.rook.io"
PROTECTION = "ceph.rook.io/disaster-protection"
BUCKET_FINALIZER = "objectbucket.io/finalizer"
CONFIRMATION = "yes-really-destroy-data"
WIPE_DELAY = 5  # The operator looks this often for the daemons to be gone.


class Rook:
    def __init__(self, cluster):
        self._cluster = cluster
        self._wipe_at = None
        self.pools = {"replicapool"}
        self.buckets = set()
        self.namespace = home = cluster.name("rook")
        meta = {"labels": {"app.kubernetes.io/part-of": "rook-ceph-operator"}}
        self.crds = [m.crd(GROUP, "CephCluster"), m.crd(GROUP, "CephBlockPool")]
        self.claim_crd = m.crd("objectbucket.io", "ObjectBucketClaim")
        self.operator = m.deployment("rook-ceph-operator", home, account="rook-ceph-system", **meta)
        rules = [
            m.rule(GROUP, "cephclusters cephblockpools"),
            m.rule("objectbucket.io", "objectbucketclaims"),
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

    def claim_bucket(self, name, namespace):
        """The first claim brings its CRD, which `manifest` then holds too."""
        cluster = self._cluster
        if self.claim_crd not in self.manifest:
            self.manifest.append(self.claim_crd)
            cluster.apply(self.claim_crd)
            provisioner = cluster.controller(self.operator, "rook")
            provisioner.finalize(self.claim_crd, BUCKET_FINALIZER, on_cleanup=self._delete_bucket)
            provisioner.start()
        self.buckets.add(name)
        labels = {"bucket-provisioner": f"{self.namespace}.{GROUP}-bucket"}
        meta = {"labels": labels, "finalizers": [BUCKET_FINALIZER]}
        claim = cluster.apply(m.obj(self.claim_crd, name, namespace, **meta), manager="rook")
        cluster.apply(m.secret(name, namespace, owners=[claim], **meta), manager="rook")
        return claim

    def _delete_bucket(self, process, claim):
        meta = claim["metadata"]
        self.buckets.discard(meta["name"])
        if keys := process.get(m.secret(meta["name"], meta["namespace"])):
            process.remove_finalizer(keys, BUCKET_FINALIZER)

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
