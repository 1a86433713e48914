"""The smallest operator: a Deployment, with an account that holds some rules."""

from sandbox import manifests as m

MANAGE = "get list watch create update patch delete"


def operator(namespace, rules, name="operator", kind="Deployment", **options):
    """Returns all its manifests, and the workload among them."""
    workload = m.workload(kind, name, namespace, account=name, **options)
    return [*m.rbac(name, namespace, rules), workload], workload
