"""Targets on which something that stays depends."""

from sandbox import manifests as m
from tests.support.charts import Release
from tests.support.ingress import IngressController
from tests.support.operators import MANAGE, operator
from tests.support.refusals.world import World
from tests.support.storage import stored_data


def _used(cluster, target, user, needs=None):
    args = ("-f", cluster.manifest(target))
    return World("in-use", args, user, needs=needs or target, goes=target)


def _running(cluster, workload, *others):
    cluster.apply([workload, others])
    cluster.wait_ready(workload)
    return workload


def mounted_secret(cluster):
    ns = cluster.namespace()
    key = m.secret("key", ns)
    return _used(cluster, key, _running(cluster, m.deployment("shop", ns, secrets=["key"]), key))


def account_with_rbac(cluster):
    (*rbac, _), workload = operator(cluster.namespace(), [m.rule("", "configmaps")])
    return _used(cluster, rbac, _running(cluster, workload, rbac))


def role_of_a_strangers_binding(cluster):
    (account, role, binding, _), workload = operator(cluster.namespace(), [m.rule("", "pods")])
    return _used(cluster, role, [_running(cluster, workload, account, role, binding), binding])


def shared_binding(cluster):
    ours, theirs = cluster.namespace("ours"), cluster.namespace("theirs")
    parts, _ = operator(ours, [m.rule("", "configmaps")])
    _, role, binding, _ = parts
    binding["subjects"].append(binding["subjects"][0] | {"namespace": theirs})
    other = m.deployment("operator", theirs, account="operator")
    _running(cluster, other, parts, m.service_account("operator", theirs))
    return _used(cluster, parts, other, needs=[role, binding])


def ingress_controller(cluster):
    nginx = IngressController(cluster)
    needs = [part for part in nginx.manifest if part["kind"] != "Service"]
    return _used(cluster, nginx.manifest, nginx.ingress, needs)


def storage_driver(cluster):
    sidecar = {"name": "csi-provisioner", "image": "example.invalid/csi", "args": [cluster.group]}
    rules = [m.rule("", "persistentvolumes", MANAGE)]
    parts, workload = operator(cluster.namespace("csi"), rules, spec={"containers": [sidecar]})
    driver = [*parts, m.obj("CSIDriver", cluster.group, spec={})]
    _running(cluster, workload, driver)
    return _used(cluster, driver, stored_data(cluster, cluster.namespace("tenant")))


def network_plugin(cluster):
    mount = {"name": "cni", "hostPath": {"path": "/etc/cni/net.d"}}
    spec = {"hostNetwork": True, "volumes": [mount]}
    home = cluster.namespace("net")
    parts, agent = operator(home, [m.rule("", "pods")], "agent", "DaemonSet", spec=spec)
    _running(cluster, agent, parts)
    shop = _running(cluster, m.deployment("shop", cluster.namespace("tenant")))
    return _used(cluster, parts, shop)


def backend_of_a_shared_webhook(cluster):
    ns = cluster.namespace()
    parts, workload = operator(ns, [m.rule("", "configmaps")])
    ours, theirs = m.service("operator", ns), m.service("other", ns)
    first, second = (
        m.webhook_configuration(
            cluster.name(s["metadata"]["name"]), m.client_config(s), cluster.group, "valves"
        )
        for s in (ours, theirs)
    )
    first["webhooks"] += second["webhooks"]
    _running(cluster, workload, parts, ours, theirs, first)
    return _used(cluster, [*parts, ours], first)


def crd_that_two_releases_share(cluster):
    ns, crd = cluster.namespace(), m.crd(cluster.group, "Widget")
    settings = m.config_map("settings", ns)
    release = Release(cluster, "old", ns).install([settings], crds=[crd])
    parts, workload = operator(cluster.namespace("other"), [m.rule(cluster.group, "widgets")])
    _running(cluster, workload, parts)
    return World("in-use", (*release.target, "--purge"), parts, needs=crd, goes=[crd, settings])


WORLDS = [
    mounted_secret,
    account_with_rbac,
    role_of_a_strangers_binding,
    shared_binding,
    ingress_controller,
    storage_driver,
    network_plugin,
    backend_of_a_shared_webhook,
    crd_that_two_releases_share,
]
