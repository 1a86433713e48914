"""Owners, and ways to hang things from them."""

from sandbox import manifests as m

KEEP = {"helm.sh/resource-policy": "keep"}


def operand(cluster, ns, name="db", **meta):
    """A live custom resource, and the arguments that name it."""
    crd = m.crd(cluster.group, "Database")
    _, live = cluster.apply([crd, m.obj(crd, name, ns, **meta)])
    return live, (f"databases.{cluster.group}/{name}", "-n", ns)


def adopt(cluster, owner, obj, **metadata):
    owners = {"ownerReferences": [m.owner_reference(owner)]}
    return cluster.patch(obj, {"metadata": owners | metadata})
