"""A stand-in for the controllers that furnish each of OpenShift's namespaces."""

from sandbox import manifests as m
from sandbox.objects import is_terminating
from tests.support.operators import operator

_GRANTS = {"builder": "system:image-builder", "deployer": "system:deployer"}


def furnish(cluster, ns):
    """Keeps two accounts and their bindings in the namespace, and returns them."""
    furniture = []
    for name, role in _GRANTS.items():
        account = m.service_account(name, ns)
        furniture += [account, m.binding(f"{role}s", role, account, ns)]

    def restore(process):
        if (live := process.get(m.namespace(ns))) and not is_terminating(live):
            process.apply([obj for obj in furniture if not process.get(obj)])

    rules = [m.rule("*", "*", "*")]
    parts, workload = operator(cluster.namespace("openshift"), rules, "controller-manager")
    cluster.apply(parts)
    cluster.controller(workload, "openshift-controller-manager").every(0.1, restore).start()
    cluster.wait_until(lambda: all(map(cluster.get, furniture)), "the default accounts")
    return furniture
