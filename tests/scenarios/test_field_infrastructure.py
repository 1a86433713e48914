"""Ways in which removing storage, networking or node management has gone wrong."""

from sandbox import manifests as m
from sandbox.objects import finalizers_of, is_terminating
from tests.support.operators import MANAGE, operator
from tests.support.plans import plan

PROVISIONER = "external-provisioner.volume.kubernetes.io/finalizer"


def host_paths(*paths):
    return [{"name": f"v{index}", "hostPath": {"path": path}} for index, path in enumerate(paths)]


def bound_claim(cluster, namespace, driver):
    size = {"storage": "1Gi"}
    common = {"accessModes": ["ReadWriteOnce"], "storageClassName": cluster.name("fast")}
    source = {"capacity": size, "csi": {"driver": driver, "volumeHandle": "disk-1"}}
    volume = m.obj(
        "PersistentVolume",
        cluster.name("disk"),
        spec=common | source | {"persistentVolumeReclaimPolicy": "Delete"},
        annotations={"pv.kubernetes.io/provisioned-by": driver},
        finalizers=[PROVISIONER, "kubernetes.io/pv-protection"],
    )
    wanted = {"resources": {"requests": size}, "volumeName": cluster.name("disk")}
    claim = m.obj("PersistentVolumeClaim", "data", namespace, spec=common | wanted)
    # Adding these later races the binder, which then retries only after 15 s.
    claim["metadata"]["finalizers"] = ["kubernetes.io/pvc-protection"]
    cluster.apply(volume)
    cluster.wait_until(lambda: cluster.get(volume)["status"]["phase"] == "Available")
    cluster.apply(claim)
    cluster.wait_until(lambda: cluster.get(claim)["status"]["phase"] == "Bound")
    return claim, volume


def test_volume_is_reclaimed_by_its_driver_which_stays_until_then(cluster, cli):
    home, tenant, name = cluster.namespace("csi"), cluster.namespace("tenant"), cluster.group
    sidecar = {"name": "csi-provisioner", "image": "example.invalid/csi", "args": [name]}
    rules = [m.rule("", "persistentvolumes", MANAGE)]
    parts, workload = operator(home, rules, spec={"containers": [sidecar]})
    driver = [
        *parts,
        m.obj("CSIDriver", name, spec={}),
        m.obj("StorageClass", cluster.name("fast"), provisioner=name),
    ]
    cluster.apply(driver)
    claim, volume = bound_claim(cluster, tenant, name)
    app = m.deployment("db", tenant, claims=["data"], shutdown=0.3)
    (pod,) = cluster.wait_ready(cluster.apply(app))

    def reclaim(process, live):
        if live["status"]["phase"] == "Released" and not is_terminating(live):
            process.sleep(0.3)
            process.delete(live)
        elif is_terminating(live) and PROVISIONER in finalizers_of(live):
            process.remove_finalizer(live, PROVISIONER)

    controller = cluster.controller(workload).watch("PersistentVolume", reclaim).start()

    users = {c[-1] for c in plan(cli, "-f", cluster.manifest(driver), expect=3).risks["in-use"]}
    assert users == {"PersistentVolumeClaim/data", f"PersistentVolume/{cluster.name('disk')}"}
    everything = cluster.manifest(driver, volume, claim, app)
    cli("apply", "-f", everything, "--allow", "volume-data", "--yes", expect=0)

    cluster.audit.assert_order(pod, claim, volume, driver)
    assert {entry.user for entry in cluster.audit.deletes(volume)} == {controller.user}


def test_network_plugin_outlasts_the_pods_on_its_network(cluster, cli):
    home, tenant = cluster.namespace("net"), cluster.namespace("tenant")
    spec = {"hostNetwork": True, "volumes": host_paths("/etc/cni/net.d", "/var/lib/overlay")}
    parts, agent = operator(home, [m.rule("", "pods")], "agent", "DaemonSet", spec=spec)
    own, outsider = m.deployment("policies", home, shutdown=0.5), m.deployment("shop", tenant)
    on_host = m.deployment("exporter", tenant, spec={"hostNetwork": True})
    cluster.apply([parts, own, outsider, on_host])
    agent_pod, own_pod, outside_pod, _ = (
        cluster.wait_ready(workload)[0] for workload in (agent, own, outsider, on_host)
    )
    target = ("-f", cluster.manifest(parts, own))

    refused = plan(cli, *target, expect=3)
    assert refused.risks == {"in-use": [["DaemonSet/agent", "Deployment/shop"]]}
    result = cli("apply", *target, "deploy/shop", "-n", tenant, "--yes", expect=0)

    cluster.audit.assert_order([own_pod, outside_pod], agent)
    cluster.audit.assert_order(agent_pod, parts[:3])
    assert "Files on the nodes stay: /var/lib/overlay." in result.stdout


def test_node_that_a_claim_owns_is_not_taken_along(cluster, cli):
    home, finalizer = cluster.namespace(), f"{cluster.group}/terminate"
    crd = m.crd(cluster.group, "NodeClaim", namespaced=False)
    parts, workload = operator(home, [m.rule(cluster.group, "nodeclaims"), m.rule("", "nodes")])
    *_, claim = cluster.apply([crd, parts, m.obj(crd, "spot")])
    name = cluster.name("node")
    node = cluster.apply(m.obj("Node", name, owners=[claim], finalizers=[finalizer]))
    cluster.wait_ready(cluster.apply(m.deployment("shop", home, spec={"nodeName": name})))
    cluster.controller(workload).finalize(crd, finalizer).start()
    cluster.wait_finalizer(claim, finalizer)

    target = ("-f", cluster.manifest(crd, parts))
    refused = plan(cli, *target, "--allow", "foreign-instances,stranded,in-use", expect=3)
    assert [chain[-2:] for chain in refused.risks["protected"]] == [
        [f"Node/{name}", "Deployment/shop"]
    ]
    kept = plan(cli, *target, "--keep", "nodeclaims", expect=3)
    assert {chain[-1] for chain in kept.risks["stranded"]} == {"NodeClaim/spot", f"Node/{name}"}
    assert not is_terminating(cluster.get(node))
