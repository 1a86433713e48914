import pytest

from sandbox import manifests as m
from sandbox import ref
from sandbox.objects import finalizers_of, is_terminating


def test_the_wrong_order_strands_the_samples_finalizers(cluster):
    dams = cluster.dams()
    sluices = dams.add_sluices(cluster.name("team"), 2)
    pods = cluster.pods(dams.keeper) + cluster.pods(dams.gates)

    cluster.kubectl("delete", "deployment", "keeper", "-n", dams.name)
    cluster.wait_gone(pods[0])
    cluster.kubectl("delete", "deployment", "gates", "-n", dams.name)
    cluster.wait_gone(pods)
    manifest = dams.write_manifest()
    result = cluster.kubectl(
        "delete", "-f", manifest, "--ignore-not-found", "--timeout=1s", expect=1
    )

    assert "timed out" in result.stderr
    held = [(is_terminating(o), finalizers_of(o)) for o in cluster.existing(dams.dam, sluices)]
    assert held == [(True, [dams.dam_finalizer]), *[(True, [dams.sluice_finalizer])] * 2]


def test_the_right_order_clears_them_and_the_audit_log_shows_it(cluster):
    dams = cluster.dams()
    sluices = dams.add_sluices(cluster.name("team"), 3)
    keys = cluster.apply(m.secret("keys", dams.name, {"password": "hunter2"}))
    order = [sluices, [dams.dam], [dams.sluice_crd], [keys], dams.keeper_rbac]

    for group in order:
        for obj in group:
            cluster.delete(obj)
        cluster.wait_gone(group)

    audit = cluster.audit
    audit.assert_order(*order)
    with pytest.raises(AssertionError, match="too early"):
        audit.assert_order(dams.dam, sluices)
    gates, keeper = dams.gates_controller.user, dams.keeper_controller.user
    assert {audit.finalizer_removed(s, dams.sluice_finalizer).user for s in sluices} == {gates}
    assert audit.gone(dams.dam).user == keeper
    assert audit.delete_requested(dams.dam).user == "admin"
    logged = str([(entry.request, entry.response) for entry in audit.entries()])
    assert "hunter2" not in logged
    assert keys["data"]["password"] not in logged


def test_a_controller_without_its_binding_cannot_let_go(cluster):
    dams = cluster.dams()
    cluster.delete(dams.keeper_rbac[2])
    cluster.delete(dams.dam)

    user = dams.keeper_controller.user
    cluster.wait_until(lambda: cluster.audit.entries(user=user, resource="dams", code=403))
    assert finalizers_of(cluster.get(dams.dam)) == [dams.dam_finalizer]


def test_a_pod_gets_its_shutdown_time_up_to_its_grace_period(cluster):
    ns = cluster.namespace()
    node = cluster.apply(m.unready_node(cluster.name("lost")))
    slow = m.pod("slow", ns, shutdown=1.5)
    capped = m.pod("capped", ns, shutdown=600, grace=1)
    lost = m.pod("lost", ns, spec={"nodeName": node["metadata"]["name"]})
    pods = cluster.apply([slow, capped, lost])
    cluster.wait_until(
        lambda: {p["status"]["phase"] for p in cluster.existing(pods)} == {"Running"}
    )

    for pod in pods:
        cluster.delete(pod)
    cluster.wait_gone(slow, capped)

    for pod, seconds in (slow, 1.5), (capped, 1):
        gone = cluster.audit.gone(pod)
        assert gone.user == "kubelet"
        assert gone.received - cluster.audit.delete_requested(pod).received >= seconds
    assert is_terminating(cluster.get(lost))


def test_pods_play_what_their_annotations_say(cluster):
    ns = cluster.namespace()
    agent = m.workload("DaemonSet", "agent", ns)
    gated = m.pod("gated", ns, spec={"schedulingGates": [{"name": "example.org/wait"}]})
    broken = [m.pod("crash", ns, crash=True), m.pod("pull", ns, pull_error=True)]
    job = m.job("hook", ns, exit_code=2, exit_after=0.1, log="no database\n")
    cluster.apply([agent, gated, broken, job])

    def states():
        statuses = [p["status"].get("containerStatuses") for p in cluster.existing(broken)]
        return all(statuses) and [each[0]["state"]["waiting"]["reason"] for each in statuses]

    assert cluster.wait_until(states) == ["CrashLoopBackOff", "ImagePullBackOff"]
    cluster.wait_ready(agent)
    cluster.wait_until(lambda: [p["status"]["phase"] for p in cluster.pods(job)] == ["Failed"])
    assert cluster.kubectl("logs", "-n", ns, "job/hook").stdout == "no database\n"
    assert "nodeName" not in cluster.get(gated)["spec"]


def test_webhooks_answer_only_while_their_pod_runs(cluster):
    ns = cluster.namespace()
    backend, service = cluster.apply([m.deployment("hook", ns), m.service("hook", ns)])
    other = cluster.apply(m.service("convert", ns, app="hook"))
    pods = cluster.wait_ready(backend)
    guard = cluster.admission_webhook(service, backend, lambda request: "still in use")
    converter = cluster.conversion_webhook(other, backend)
    crd = m.crd(cluster.group, "Weir", versions=["v1", "v2"], conversion=converter.client_config)
    weir = m.obj(crd, "a", ns)
    configuration = m.webhook_configuration(ns, guard.client_config, cluster.group, "weirs")
    cluster.apply([crd, weir, configuration])

    assert "still in use" in str(cluster.wait_until(lambda: cluster.delete_error(weir)))
    converted = cluster.get(ref(f"{cluster.group}/v2/Weir", "a", ns))
    assert converted["apiVersion"] == f"{cluster.group}/v2"
    cluster.delete(backend)
    cluster.wait_gone(pods)
    assert "failed calling webhook" in str(cluster.delete_error(weir))
