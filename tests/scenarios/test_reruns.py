"""After a run that gave up, the same command does not mistake what is left for nothing."""

from sandbox import manifests as m
from tests.support.operators import operator
from tests.support.volumes import bound_claim


def test_a_volume_that_has_not_been_reclaimed(cluster, cli):
    ns = cluster.namespace()
    claim = bound_claim(cluster, ns, "data", "Delete")
    cluster.wait_until(lambda: cluster.get(claim)["status"]["phase"] == "Bound", "the claim")
    command = ("apply", "pvc/data", "-n", ns, "--allow", "volume-data", "--yes", "--timeout", "4s")

    cli(*command, expect=1)
    cluster.wait_gone(claim)
    result = cli(*command, expect=1)

    assert "Left: PersistentVolume" in result.stdout and "its claim has gone" in result.stderr


def test_a_pod_two_levels_below_an_operand(cluster, cli):
    ns, node = cluster.namespace(), cluster.name("node")
    crd = m.crd(cluster.group, "Database")
    *_, owner = cluster.apply([m.unready_node(node), crd, m.obj(crd, "db", ns)])
    child = m.workload("StatefulSet", "pg-db", ns, spec={"nodeName": node}, owners=[owner])
    cluster.wait_ready(cluster.apply(child))
    command = ("apply", f"databases.{cluster.group}/db", "-n", ns, "--yes", "--timeout", "4s")

    cli(*command, expect=1)

    assert f"Left: Pod {ns}/pg-db-0" in cli(*command, expect=1).stdout


def test_the_other_dependents_of_an_owner_that_had_one_to_keep(cluster, cli):
    ns, hold = cluster.namespace(), f"{cluster.group}/hold"
    web = cluster.apply(m.deployment("web", ns, finalizers=[hold]))
    key = cluster.apply(m.secret("key", ns, owners=[web]))
    cluster.wait_ready(web)
    command = ("apply", "deploy/web", "-n", ns, "--keep", "secret/key", "--yes")

    run = cli.start(*command)
    cluster.wait_until(lambda: cluster.audit.deletes(web), "the delete")
    run.kill()
    cluster.remove_finalizer(cluster.get(web), hold)
    cli(*command, expect=0)

    cluster.wait_until(lambda: not cluster.pods(web), "the Pods to go")
    assert cluster.get(key)


def test_finalizers_that_were_to_be_cleared_after_their_controller(cluster, cli):
    ns, crd = cluster.namespace(), m.crd(cluster.group, "Valve")
    parts, workload = operator(ns, [m.rule(cluster.group, "valves")], shutdown=1)
    valve = m.obj(crd, "v", ns, finalizers=[f"{cluster.group}/close"])
    cluster.apply([crd, parts, valve])
    cluster.wait_ready(workload)
    flags = ("--allow", "stranded", "--strip-finalizers", "--yes")
    command = ("apply", "-f", cluster.manifest(parts), *flags)

    run = cli.start(*command)
    cluster.wait_gone(workload)
    run.kill()
    cluster.wait_until(lambda: not cluster.pods(workload), "the Pod to stop")
    cli(*command, expect=0)

    assert "finalizers" not in cluster.get(valve)["metadata"]
