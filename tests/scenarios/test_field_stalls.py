"""Deletions that hang for a reason that is easy to mistake for a stale finalizer."""

import json
from itertools import count

from sandbox import ApiError
from sandbox import manifests as m
from sandbox.objects import finalizers_of, is_terminating
from tests.support.operators import MANAGE, operator


def give_up_on(cli, text, *target):
    """Runs with every licence to strip, and interrupts once the wait has been explained."""
    running = cli.start("apply", *target, "--yes", "--strip-finalizers", "--stale-after", "0.5s")
    running.wait_for_output(text, timeout=60)
    running.signal()
    return running.wait(expect=130)


def why(cli, *args):
    """Every cause in the tree, by its code."""
    found, causes = {}, json.loads(cli("why", *args, "-o", "json").stdout)["causes"]
    while causes:
        cause = causes.pop()
        found[cause["code"]] = cause
        causes += cause.get("causes", ())
    return found


def test_pod_on_an_unready_node_is_blamed_on_the_node_and_never_forced(cluster, cli):
    home, name = cluster.namespace(), cluster.name("lost")
    cluster.apply(m.unready_node(name))
    workload = m.deployment("db", home, grace=1, spec={"nodeName": name})
    (pod,) = cluster.wait_ready(cluster.apply(workload))

    result = give_up_on(cli, "is not ready", f"ns/{home}")

    report = " ".join(result.output.split())
    assert f"Node {name} is not ready" in report
    assert "may still be running" in report
    assert f"kubectl delete pod/{pod['metadata']['name']}" in report
    assert is_terminating(cluster.get(pod))
    assert not is_terminating(cluster.get(m.namespace(home)))


def test_failing_cleanup_shows_the_controllers_error_and_keeps_its_finalizer(cluster, cli):
    home, finalizer = cluster.namespace(), f"{cluster.group}/balancer"
    rules = [m.rule("", "services events", MANAGE), m.rule(cluster.group, "balancers")]
    parts, workload = operator(home, rules)
    service = m.service("web", home)
    cluster.apply([parts, service])

    def complain(process, live):
        about = {"kind": "Service", "name": "web", "namespace": home}
        about["uid"] = live["metadata"]["uid"]
        said = {"type": "Warning", "reason": "DeleteFailed", "message": "group sg-1 is attached"}
        process.apply(m.obj("Event", "failed", home, involvedObject=about, **said))
        return False

    controller = cluster.controller(workload)
    controller.finalize("Service", finalizer, on_cleanup=complain, namespace=home).start()
    cluster.wait_finalizer(service, finalizer)

    result = give_up_on(cli, "has not finished", "-f", cluster.manifest(parts, service))

    assert "Event DeleteFailed: group sg-1 is attached" in result.output
    assert finalizers_of(cluster.get(service)) == [finalizer]
    assert not cluster.audit.deletes(workload)


def test_cleanup_that_a_terminating_namespace_forbids(cluster, cli):
    home, tenant = cluster.namespace("op"), cluster.namespace("tenant")
    crd, finalizer = m.crd(cluster.group, "Cache"), f"{cluster.group}/flush"
    parts, workload = operator(home, [m.rule(cluster.group, "*"), m.rule("batch", "jobs", MANAGE)])
    cache = m.obj(crd, "main", tenant)
    cluster.apply([crd, parts, cache])
    cluster.controller(workload).finalize(
        crd, finalizer, on_cleanup=lambda process, _: process.apply(m.job("flush", tenant))
    ).start()
    cluster.wait_finalizer(cache, finalizer)
    cluster.delete(m.namespace(tenant))
    job = m.job("probe", tenant)
    cluster.wait_until(lambda: "terminated" in refusal(cluster, job))
    cluster.delete(cache)

    evidence = why(cli, f"ns/{tenant}")["controller-alive"]["evidence"]

    assert any("waiting will not help" in line for line in evidence)


def refusal(cluster, job):
    path = cluster.api.collection_path("Job", job["metadata"]["namespace"])
    try:
        cluster.api.request("POST", path, job, query={"dryRun": "All"})
    except ApiError as error:
        return str(error)
    return ""


def test_children_rebuilt_under_foreground_deletion_are_recognised(cluster, cli):
    home, hold = cluster.namespace(), f"{cluster.group}/hold"
    owner = cluster.apply(m.config_map("owner", home))
    blocking = {"owners": [m.owner_reference(owner, block=True)], "finalizers": [hold]}
    cluster.apply(m.config_map("first", home, **blocking))
    wait_for_collector(cluster, home)
    cluster.delete(owner, propagation="Foreground")
    target = ("cm/owner", "-n", home)
    assert "rebuilt" not in why(cli, *target)

    def made_later():
        child = cluster.create(m.obj("ConfigMap", f"child-{next(numbers)}", home, **blocking))
        return child["metadata"]["creationTimestamp"] > began

    numbers, began = count(), cluster.get(owner)["metadata"]["deletionTimestamp"]
    cluster.wait_until(made_later)

    cause = why(cli, *target)["rebuilt"]
    assert "written by kubectl" in cause["summary"]
    cluster.kubectl(*cause["fix"][1:])
    assert not cluster.get(owner)


def wait_for_collector(cluster, namespace):
    """It sees a kind's changes in order, so having collected this, it has seen all before."""
    absent = {"apiVersion": "v1", "kind": "ConfigMap", "name": "absent", "uid": "absent"}
    cluster.wait_gone(cluster.apply(m.config_map("marker", namespace, owners=[absent])))
