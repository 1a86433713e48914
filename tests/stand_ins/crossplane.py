"""A stand-in for Crossplane v2.3.3 with one provider. `cloud` holds the external resources."""

from sandbox import manifests as m
from sandbox.objects import finalizers_of, is_terminating

MANAGED = "finalizer.managedresource.crossplane.io"
COMPOSITE = "composite.apiextensions.crossplane.io"
PAUSED = "crossplane.io/paused"


class Crossplane:
    """A Provider owns its revision, which owns the provider's Deployment and CRDs."""

    def __init__(self, cluster):
        self._cluster = cluster
        self.cloud = set()
        self.namespace = home = cluster.name("crossplane")
        labels = {"app": "crossplane", "app.kubernetes.io/part-of": "crossplane"}
        self.provider_crd = m.crd("pkg.crossplane.io", "Provider", namespaced=False)
        self.revision_crd = m.crd("pkg.crossplane.io", "ProviderRevision", namespaced=False)
        self.composite_crd = m.crd(cluster.group, "Store")
        self.bucket_crd = m.crd(f"storage.{cluster.group}", "Bucket")
        self.core = m.deployment("crossplane", home, account="crossplane", labels=labels)
        rules = [m.rule("pkg.crossplane.io", "*", "*"), m.rule(cluster.group, "*", "*")]
        rbac = m.rbac("crossplane", home, rules, labels=labels)
        self.manifest = [self.provider_crd, self.revision_crd, *rbac, self.core]
        self.provider = m.obj(self.provider_crd, "storage")

    def install(self):
        cluster, home = self._cluster, self.namespace
        cluster.apply([m.namespace(home), self.manifest, self.composite_crd])
        owners = [cluster.apply(self.provider)]
        revision = m.obj(self.revision_crd, "storage-1", owners=owners)
        owned = {"owners": [cluster.apply(revision, manager="crossplane")]}
        self.runtime = m.deployment("storage-1", home, account="storage-1", **owned)
        group = self.bucket_crd["spec"]["group"]
        parts = m.rbac("storage-1", home, [m.rule(group, "buckets")], **owned)
        cluster.apply([m.crd(group, "Bucket", **owned), parts, self.runtime], manager="crossplane")

        core = cluster.controller(self.core).watch(self.composite_crd, _compose)
        core.finalize(self.revision_crd, "revision.pkg.crossplane.io").start()
        cluster.controller(self.runtime, "provider").watch(self.bucket_crd, self._manage).start()
        return self

    def _manage(self, process, bucket):
        name = bucket["metadata"]["name"]
        if _is_paused(bucket):
            return None
        if not is_terminating(bucket):
            self.cloud.add(name)
            return process.add_finalizer(bucket, MANAGED)
        policies = set(bucket["spec"].get("managementPolicies", ["*"]))
        if MANAGED in finalizers_of(bucket) and policies & {"*", "Delete"}:
            self.cloud.discard(name)
        return process.remove_finalizer(bucket, MANAGED)


def _compose(process, composite):
    """What a composite composed goes by its owner references."""
    if not _is_paused(composite):
        change = process.remove_finalizer if is_terminating(composite) else process.add_finalizer
        change(composite, COMPOSITE)


def _is_paused(obj):
    return obj["metadata"].get("annotations", {}).get(PAUSED) == "true"
