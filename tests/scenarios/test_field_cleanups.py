"""Removals that work in one order only, because a cleanup needs something else in the target."""

from sandbox import manifests as m
from sandbox.objects import is_terminating
from tests.support.operators import MANAGE, operator
from tests.support.storage import stored_data

RUN = ("--yes", "--stale-after", "1s", "--timeout", "20s")


def guard(cluster, decide, group, resources, operations, namespace):
    """Someone else's validating webhook, which stays up throughout."""
    home = cluster.namespace("guard")
    workload, service = m.deployment("guard", home), m.service("guard", home)
    cluster.apply([workload, service])
    cluster.wait_ready(workload)
    webhook = cluster.admission_webhook(service, workload, decide)
    matched = (webhook.client_config, group, resources, operations)
    cluster.apply(m.webhook_configuration(cluster.name("guard"), *matched, namespace=namespace))
    return webhook


def test_server_that_a_cleanup_finds_by_label_outlives_it(cluster, cli):
    """https://github.com/keycloak/keycloak-operator/issues/446"""
    home, finalizer = cluster.namespace(), f"{cluster.group}/unregister"
    servers, realms = m.crd(cluster.group, "Server"), m.crd(cluster.group, "Realm")
    parts, workload = operator(cluster.namespace("op"), [m.rule(cluster.group, "*")])
    realm = m.obj(realms, "staff", home, spec={"instanceSelector": {"matchLabels": {"app": "sso"}}})
    server = m.obj(servers, "login", home, labels={"app": "sso"})
    *_, live = cluster.apply([servers, realms, parts, realm, server])
    backend = m.workload("StatefulSet", "login", home, owners=[live])
    cluster.wait_ready(cluster.apply(backend, manager="operator"))
    unregistered = []

    def unregister(process, _realm):
        found = process.list(servers, home, labels="app=sso")
        if not (found and cluster.sandbox.kubelet.running(backend)):
            return False
        unregistered.append(realm)
        return True

    controller = cluster.controller(workload)
    controller.finalize(realms, finalizer, delay=0.5, on_cleanup=unregister).start()
    cluster.wait_finalizer(realm, finalizer)

    cli("apply", f"ns/{home}", *RUN, expect=0)

    assert unregistered
    cluster.audit.assert_order(realm, [server, backend])


def test_secret_that_deletes_a_volume_outlives_the_volume(cluster, cli):
    """https://github.com/kubernetes-csi/external-provisioner/issues/233

    Each tenant keeps its storage credentials beside its claims. Only the volume names them.
    """
    tenant, noted = cluster.namespace("tenant"), "volume.kubernetes.io/provisioner-deletion-secret"
    sidecar = {"name": "csi-provisioner", "image": "example.invalid/csi", "args": [cluster.group]}
    rules = [m.rule("", "persistentvolumes", MANAGE), m.rule("", "secrets", "get")]
    parts, workload = operator(cluster.namespace("csi"), rules, spec={"containers": [sidecar]})
    key = m.secret("array-login", tenant)
    cluster.apply([parts, key, m.obj("CSIDriver", cluster.group, spec={})])
    claim, volume = stored_data(cluster, tenant)
    annotations = {f"{noted}-name": "array-login", f"{noted}-namespace": tenant}
    cluster.patch(volume, {"metadata": {"annotations": annotations}})

    def reclaim(process, live):
        if live["status"]["phase"] == "Released" and not is_terminating(live):
            process.sleep(1)
            if not process.get(key):
                return 0.1
            process.delete(live)
        return None

    provisioner = cluster.controller(workload).watch("PersistentVolume", reclaim).start()
    cluster.wait_ready(workload)

    cli("apply", f"ns/{tenant}", "--allow", "volume-data", *RUN, expect=0)

    cluster.audit.assert_order(claim, volume, key)
    assert {entry.user for entry in cluster.audit.deletes(volume)} == {provisioner.user}


def test_network_policy_that_admission_demands_outlives_its_pods(cluster, cli):
    """https://github.com/elastisys/compliantkubernetes-apps/pull/2150

    A Pod that no policy selects may not be changed, so it cannot lose a finalizer either.
    """
    home = cluster.namespace()
    job = m.job("import", home, exit_after=600, shutdown=0.5)
    selector = {"podSelector": {"matchLabels": {"app": "import"}}}
    policy = m.obj("NetworkPolicy", "egress", home, spec=selector)
    cluster.apply([policy, job])
    (pod,) = cluster.wait_ready(job)

    def decide(_request):
        return None if cluster.get(policy) else "no NetworkPolicy selects this Pod"

    webhook = guard(cluster, decide, "", "pods", "CREATE UPDATE", home)
    path, touch = cluster.api.collection_path("Pod", home), m.pod("probe", home)
    cluster.wait_until(
        lambda: (
            cluster.api.request("POST", path, touch, query={"dryRun": "All"}) and webhook.requests
        )
    )

    cli("apply", "-f", cluster.manifest(policy, job), *RUN, expect=0)

    cluster.audit.assert_order(pod, policy)


def test_delete_that_is_denied_until_another_objects_children_have_gone(cluster, cli):
    """https://github.com/vmware-tanzu/vm-operator/pull/1850"""
    home, network = cluster.namespace(), f"net.{cluster.group}"
    finalizer = f"{network}/unplug"
    machines = m.crd(cluster.group, "Machine")
    subnets, ports = m.crd(network, "Subnet"), m.crd(network, "Port")
    parts, workload = operator(cluster.namespace("op"), [m.rule(network, "*")])
    subnet = m.obj(subnets, "lan", home)
    interface = {"name": "eth0", "network": {"kind": "Subnet", "name": "lan"}}
    machine = m.obj(machines, "web", home, spec={"network": {"interfaces": [interface]}})
    *_, live = cluster.apply([machines, subnets, ports, parts, subnet, machine])
    port = m.obj(ports, "web-eth0", home, spec={"subnet": "lan"}, owners=[live])
    cluster.apply(port, manager="machines")
    cluster.controller(workload).finalize(ports, finalizer, delay=1).start()
    cluster.wait_finalizer(port, finalizer)

    def decide(_request):
        return "the subnet still has ports" if cluster.get(port) else None

    guard(cluster, decide, network, "subnets", "DELETE", home)
    cluster.wait_until(lambda: "still has ports" in str(cluster.delete_error(subnet)))

    cli("apply", "-f", cluster.manifest(subnet, machine), *RUN, expect=0)

    assert not cluster.existing(subnet, machine, port)


def test_network_attachment_outlives_the_pod_that_is_leaving_it(cluster, cli):
    """https://github.com/kubeovn/kube-ovn/issues/4243

    An address is released through the attachment, or never. One that is left holds its subnet.
    """
    home, finalizer = cluster.namespace(), f"{cluster.group}/addresses"
    attachments = m.crd(
        "k8s.cni.cncf.io", "NetworkAttachmentDefinition", plural="network-attachment-definitions"
    )
    subnets = m.crd(cluster.group, "Subnet", namespaced=False)
    addresses = m.crd(cluster.group, "Address", namespaced=False, plural="addresses")
    rules = [
        m.rule(cluster.group, "*", MANAGE),
        m.rule("", "pods"),
        m.rule("k8s.cni.cncf.io", "network-attachment-definitions", "get"),
    ]
    parts, workload = operator(cluster.namespace("op"), rules)
    attachment = m.obj(attachments, "uplink", home, spec={"config": '{"type": "macvlan"}'})
    subnet = m.obj(subnets, "outer", spec={"provider": f"uplink.{home}"})
    joined = {"k8s.v1.cni.cncf.io/networks": f"{home}/uplink"}
    pod = m.pod("gateway", home, shutdown=1.5, annotations=joined)
    cluster.apply([attachments, subnets, addresses, parts, attachment, subnet, pod])
    held = {"subnet": "outer", "podName": "gateway", "namespace": home}
    address = cluster.apply(m.obj(addresses, f"gateway.{home}", spec=held), manager="operator")

    def release(process, live):
        if is_terminating(live):
            process.sleep(0.5)
            if process.get(attachment):
                process.delete(address)

    controller = cluster.controller(workload).watch("Pod", release, namespace=home)
    controller.finalize(subnets, finalizer, on_cleanup=lambda process, _: not process.get(address))
    controller.start()
    cluster.wait_finalizer(subnet, finalizer)
    cluster.wait_until(lambda: cluster.sandbox.kubelet.is_running(cluster.get(pod)))

    cli("apply", "-f", cluster.manifest(attachment, subnet, pod), *RUN, expect=0)

    assert not cluster.existing(address, subnet)
    cluster.audit.assert_order(pod, attachment)
