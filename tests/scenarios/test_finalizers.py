"""Finalizers are stripped only on request, one entry at a time, and only when stale."""

import json

import pytest

from sandbox import manifests as m
from tests.support.operators import operator

STRIP = ("--strip-finalizers", "--stale-after", "1s", "--yes")


@pytest.fixture
def valve(cluster):
    """Makes a finalized instance, with the manifests of a controller for it."""
    ns = cluster.namespace()
    crd = m.crd(cluster.group, "Valve")
    cluster.apply(crd)

    class Valve:
        kind, namespace, finalizer = crd, ns, f"{cluster.group}/close"
        obj = m.obj(crd, "v", ns, finalizers=[finalizer])
        rbac = m.rbac("op", ns, [m.rule(cluster.group, "valves")])
        target = (f"valves.{cluster.group}/v", "-n", ns)

    cluster.apply(Valve.obj)
    return Valve


def test_with_the_controller_gone_nothing_is_stripped_until_asked(cluster, cli, valve):
    stuck = cli("apply", *valve.target, "--yes", "--timeout", "3s", expect=1)

    assert valve.finalizer in stuck.stderr
    assert "controller is absent" in stuck.stderr
    assert "--strip-finalizers" in stuck.stderr
    assert f"Left: Valve {valve.namespace}/v" in stuck.stdout
    assert [write.verb for write in cluster.audit.writes()] == ["delete"]

    cluster.audit.mark()
    done = cli("apply", *valve.target, *STRIP, expect=0)

    assert "Possible leaks" in done.stdout
    (patch,) = cluster.audit.writes()
    assert [op for op in patch.request if op["op"] != "test"] == [
        {"op": "remove", "path": "/metadata/finalizers/0"}
    ]
    tested = {op["path"] for op in patch.request if op["op"] == "test"}
    assert {"/metadata/uid", "/metadata/finalizers/0"} <= tested


def test_only_the_stale_entry_goes_and_a_built_in_one_is_never_stale(cluster, cli):
    ns = cluster.namespace()
    stale = f"{cluster.group}/gone"
    spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    claim = m.obj("PersistentVolumeClaim", "data", ns, spec=spec, finalizers=[stale])
    user = m.pod("user", ns, claims=["data"])
    cluster.apply([claim, user])
    cluster.wait_ready(user)

    run = cli.start("apply", "pvc/data", "-n", ns, "--allow", "in-use", *STRIP)
    run.wait_for_output(f"Removed finalizer {stale}")
    run.wait_for_output("uses it")
    assert cluster.get(claim)["metadata"]["finalizers"] == ["kubernetes.io/pvc-protection"]
    cluster.delete(user)
    run.wait(expect=0)

    assert [write.verb for write in cluster.audit.writes()] == ["delete", "patch"]


def test_a_slow_live_controller_keeps_its_finalizer(cluster, cli, valve):
    operator = m.deployment("op", valve.namespace, account="op")
    controller = cluster.controller(operator).finalize(valve.kind, valve.finalizer, delay=4).start()
    cluster.apply([valve.rbac, operator])
    cluster.wait_ready(operator)

    cli("apply", *valve.target, *STRIP, expect=0)

    assert cluster.audit.finalizer_removed(valve.obj, valve.finalizer).user == controller.user
    assert [write.verb for write in cluster.audit.writes()] == ["delete"]


def test_force_finalizer_overrides_a_live_controller_for_that_name_alone(cluster, cli, valve):
    other = f"{cluster.group}/other"
    cluster.add_finalizer(cluster.get(valve.obj), other)
    operator = m.deployment("op", valve.namespace, account="op")
    cluster.apply([valve.rbac, operator])
    cluster.wait_ready(operator)

    run = cli.start("apply", *valve.target, "--force-finalizer", other, *STRIP)
    run.wait_for_output(f"Removed finalizer {other}")
    run.wait_for_output("is running, and has not finished")
    run.signal()
    run.wait(expect=130)

    assert cluster.get(valve.obj)["metadata"]["finalizers"] == [valve.finalizer]


def test_a_crashing_controller_is_stale_and_a_bystander_with_every_right_is_no_controller(
    cluster, cli, valve
):
    ns = valve.namespace
    admin = m.deployment("robot", ns, account="robot")
    everything = m.rbac("robot", ns, [m.rule("*", "*", "*")])
    cluster.apply([valve.rbac, m.deployment("op", ns, account="op", crash=True), everything, admin])
    cluster.wait_ready(admin)

    cli("apply", *valve.target, *STRIP, expect=0)

    assert cluster.audit.finalizer_removed(valve.obj, valve.finalizer).user == "tester"


def test_a_controller_outside_the_cluster_is_known_by_its_lease(cluster, cli):
    ns = cluster.namespace()
    held = m.config_map("held", ns, finalizers=[f"{cluster.group}/cloud"])
    spec = {"holderIdentity": "vm-7_1", "leaseDurationSeconds": 15}
    lease = m.obj("Lease", "cloud", ns, spec=spec | {"renewTime": "2999-01-01T00:00:00.000000Z"})
    cluster.apply([held, lease], manager=cluster.name("cloud"))

    result = cli("apply", "cm/held", "-n", ns, "--timeout", "4s", *STRIP, expect=1)

    assert "still renews Lease" in result.stderr
    assert [write.verb for write in cluster.audit.writes()] == ["delete"]


def test_a_user_who_cannot_see_the_evidence_strips_nothing(cluster, cli):
    ns, user = cluster.namespace(), cluster.name("dev")
    held = m.config_map("held", ns, finalizers=[f"{cluster.group}/hold"])
    cluster.apply([held, m.binding("edit", "edit", user, ns)])
    limited = cluster.kubeconfig(user, namespace=ns)

    result = cli("apply", "cm/held", "--timeout", "4s", *STRIP, kubeconfig=limited, expect=1)

    assert "unknown" in result.stderr and "--force-finalizer" in result.stderr
    assert [write.verb for write in cluster.audit.writes(user)] == ["delete"]


def test_a_removed_controllers_finalizer_is_cleared_from_what_stays_only_on_request(
    cluster, cli, valve
):
    operator = m.deployment("op", valve.namespace, account="op", shutdown=0.5)
    cluster.apply([valve.rbac, operator])
    pods = cluster.wait_ready(operator)
    manifest = cluster.manifest(valve.rbac, operator)

    refused = cli("plan", "-f", manifest, "-o", "json", expect=3)
    assert [risk["name"] for risk in json.loads(refused.stdout)["plan"]["risks"]] == ["stranded"]
    cli("apply", "-f", manifest, "--allow", "stranded", *STRIP, expect=0)

    metadata = cluster.get(valve.obj)["metadata"]
    assert "finalizers" not in metadata and "deletionTimestamp" not in metadata
    cleared = cluster.audit.finalizer_removed(valve.obj, valve.finalizer)
    assert cleared.received > cluster.audit.gone(pods[0]).received


def test_the_finalizers_that_empty_a_crd_or_namespace_cannot_be_forced(cli):
    for name in ("kubernetes", "customresourcecleanup.apiextensions.k8s.io"):
        assert (
            "never forced" in cli("apply", "ns/x", "--force-finalizer", name, "-y", expect=2).stderr
        )


def test_a_controller_is_alive_under_an_earlier_account_or_other_credentials(cluster, cli):
    ns, finalizer = cluster.namespace(), f"{cluster.group}/close"
    parts, upgraded = operator(ns, [m.rule("", "secrets")], "upgraded")
    visitor = m.deployment("visitor", ns)
    cluster.apply([parts, visitor, m.service_account("new", ns)])
    cluster.wait_ready(upgraded)
    cluster.apply(m.deployment("upgraded", ns, account="new", crash=True))
    (pod,) = cluster.wait_ready(visitor)
    spec = {"holderIdentity": pod["metadata"]["name"], "renewTime": "2999-01-01T00:00:00.000000Z"}
    cluster.apply(m.secret("held", ns, finalizers=[finalizer]), manager="upgraded")
    leased = [m.obj("Lease", "l", ns, spec=spec), m.config_map("held", ns, finalizers=[finalizer])]
    cluster.apply(leased, manager="manager")
    flags = ("--strip-finalizers", "--stale-after", "0.5s", "--timeout", "4s", "--yes")

    cli("apply", "secret/held", "cm/held", "-n", ns, *flags, expect=1)

    assert {write.verb for write in cluster.audit.writes()} == {"delete"}


def test_a_finalizer_on_the_default_account_is_named_and_stripped(cluster, cli):
    ns, finalizer = cluster.namespace(), f"{cluster.group}/sync"
    cluster.add_finalizer(cluster.get(m.service_account("default", ns)), finalizer)

    result = cli("apply", f"ns/{ns}", "--strip-finalizers", "--stale-after", "1s", "-y", expect=0)

    assert f"{finalizer} never ran for ServiceAccount" in result.stdout


def test_a_finalizer_that_the_order_had_to_strand_ends_the_run_early(cluster, cli):
    ns, finalizer = cluster.namespace(), f"{cluster.group}/in-use"
    crd = m.crd(cluster.group, "Drain")
    # A list where a Pod has text must not upset the diagnosis.
    drain = m.obj(crd, "d", ns, finalizers=[finalizer], spec={"nodeName": ["a", "b"]})
    key = m.secret("cloud", ns, finalizers=[finalizer])
    parts, workload = operator(ns, [m.rule("", "secrets")], secrets=["cloud"])
    cluster.apply([crd, drain, key, parts])
    cluster.wait_ready(workload)

    stranded = cli.start("apply", "-f", cluster.manifest(key, parts), "--yes")
    odd = cli("apply", "-f", cluster.manifest(drain), "--yes", "--timeout", "5s", expect=1)

    assert "controller is absent" in odd.stderr
    assert "--strip-finalizers" in stranded.wait(expect=1).stderr
