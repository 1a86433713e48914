"""Targets that would take more along than they name."""

from sandbox import manifests as m
from tests.support.operators import operator
from tests.support.owners import KEEP, operand
from tests.support.refusals.world import World
from tests.support.storage import start_provisioner, stored_data
from tests.support.users import blind_to, master_of


def valve_operator(cluster):
    """Its CRD, its running parts, and someone else's Valve, which it holds."""
    home, away = cluster.namespace("home"), cluster.namespace("away")
    crd, finalizer = m.crd(cluster.group, "Valve"), f"{cluster.group}/close"
    parts, workload = operator(home, [m.rule(cluster.group, "valves")])
    valve = m.obj(crd, "theirs", away)
    cluster.apply([crd, parts, valve])
    cluster.controller(workload).finalize(crd, finalizer).start()
    cluster.wait_finalizer(valve, finalizer)
    return crd, parts, valve


def instance(cluster):
    crd, ns = m.crd(cluster.group, "Valve"), cluster.namespace()
    valve, settings = m.obj(crd, "theirs", ns), m.config_map("settings", ns)
    cluster.apply([crd, valve, settings])
    args = ("-f", cluster.manifest(crd, settings))
    return World("foreign-instances", args, valve, needs=crd, goes=[crd, settings])


def instance_with_a_controller(cluster):
    crd, parts, valve = valve_operator(cluster)
    args = ("-f", cluster.manifest(crd, parts))
    return World(
        "foreign-instances",
        args,
        valve,
        # Its remedy for leaving the instance says `--allow stranded`, giving up the controller.
        needs=[crd],
        goes=[crd, parts],
        may_raise=["stranded"],
    )


def stranded_instance(cluster):
    _, parts, valve = valve_operator(cluster)
    return World(
        "stranded",
        ("-f", cluster.manifest(parts), "--stale-after=0.5s"),
        valve,
        needs=parts,
        goes=parts,
        adds={"--instances": {"Valve/theirs"}},
        then={"--strip-finalizers": lambda: "finalizers" not in cluster.get(valve)["metadata"]},
        may_raise=["in-use"],
    )


def squatter(cluster):
    ns = cluster.namespace()
    ours, theirs = [m.namespace(ns), m.config_map("ours", ns)], m.secret("theirs", ns)
    cluster.apply([ours, theirs])
    return World("foreign-contents", ("-f", cluster.manifest(ours)), theirs, ours[0], goes=ours)


def claim(cluster):
    ns = cluster.namespace()
    start_provisioner(cluster)
    return World("volume-data", ("pvc/data", "-n", ns), stored_data(cluster, ns))


def claim_of_an_operand(cluster):
    ns = cluster.namespace()
    start_provisioner(cluster)
    owner, target = operand(cluster, ns)
    data = stored_data(cluster, ns, owners=[owner])
    return World("volume-data", (*target, "--settle=0s"), data, goes=owner)


def claim_in_a_namespace(cluster):
    ns = cluster.namespace()
    start_provisioner(cluster)
    home = m.namespace(ns)
    return World("volume-data", (f"ns/{ns}",), stored_data(cluster, ns), needs=home, goes=home)


def marked(cluster):
    ns = cluster.namespace()
    key = cluster.apply(m.secret("key", ns, annotations=KEEP))
    return World("kept", ("secret/key", "-n", ns), key, adds={"--purge": {"Secret/key"}})


def marked_in_a_namespace(cluster):
    ns = cluster.namespace()
    key, home = cluster.apply(m.secret("key", ns, annotations=KEEP)), m.namespace(ns)
    adds = {"--purge": {"Secret/key", f"Namespace/{ns}"}}
    return World("kept", (f"ns/{ns}",), key, needs=home, goes=home, adds=adds)


def hidden_instances(cluster):
    crd, ns = m.crd(cluster.group, "Valve"), cluster.namespace()
    valve = m.obj(crd, "hidden", ns)
    cluster.apply([crd, valve])
    blind = cluster.kubeconfig(blind_to(cluster, cluster.group))
    args = (f"crd/{crd['metadata']['name']}",)
    adds = {"unseen": {"Valve/hidden"}}
    return World("unseen", args, valve, needs=crd, goes=crd, adds=adds, kubeconfig=blind)


def dependent_with_no_fence(cluster):
    ns = cluster.namespace()
    owner, target = operand(cluster, ns)
    key = cluster.apply(m.secret("key", ns, owners=[owner]))
    args = (*target, "--keep=secret/key", "--settle=0s")
    limited = cluster.kubeconfig(master_of(cluster, ns))
    return World("unfenced", args, key, needs=owner, goes=owner, kubeconfig=limited)


def owned_node(cluster):
    crd = m.crd(cluster.group, "NodeClaim", namespaced=False)
    _, owner = cluster.apply([crd, m.obj(crd, "spot")])
    node = cluster.apply(m.obj("Node", cluster.name("node"), owners=[owner]))
    return World("protected", (f"nodeclaims.{cluster.group}/spot",), node, needs=owner)


WORLDS = [
    instance,
    instance_with_a_controller,
    stranded_instance,
    squatter,
    claim,
    claim_of_an_operand,
    claim_in_a_namespace,
    marked,
    marked_in_a_namespace,
    hidden_instances,
    dependent_with_no_fence,
    owned_node,
]
