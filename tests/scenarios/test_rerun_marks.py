"""A rerun finds what the first run left lingering, though its owner has gone."""

import pytest

from sandbox import manifests as m
from tests.support.outcomes import RUN, summary
from tests.support.owners import operand
from tests.support.plans import name_of
from tests.support.storage import stored_data, wait_phase


def left(cli, *args):
    """What a run that has to give up reports as still there."""
    result = cli("apply", *args, "--yes", "--timeout=4s", "-o", "json", expect=1)
    return set(map(name_of, summary(result)["left"]))


def kill_once_gone(cluster, cli, args, *objs):
    """Unlike a timeout, this leaves the run no chance to mark anything afterwards."""
    run = cli.start("apply", *args, *RUN)
    cluster.wait_gone(*objs)
    run.kill()


def test_a_stuck_dependent_of_a_selectors_match(cluster, cli):
    ns, hold = cluster.namespace(), f"{cluster.group}/hold"
    owner = cluster.apply(m.config_map("owner", ns, labels={"app": "web"}))
    stuck = cluster.apply(m.secret("stuck", ns, owners=[owner], finalizers=[hold]))
    target = ("-l", "app=web", "-n", ns)

    assert left(cli, *target) == {"Secret/stuck"}
    assert left(cli, *target) == {"Secret/stuck"}

    assert cluster.get(stuck)["metadata"]["labels"]
    cli("apply", "-l", "app=other", "-n", ns, *RUN, expect=0)


def test_a_stuck_claim_two_levels_below_an_operand(cluster, cli):
    ns, hold = cluster.namespace(), f"{cluster.group}/hold"
    owner, target = operand(cluster, ns)
    shard = cluster.apply(m.config_map("shard", ns, owners=[owner]))
    stored_data(cluster, ns, policy="Retain", owners=[shard], finalizers=[hold])

    kill_once_gone(cluster, cli, target, owner, shard)

    assert "PersistentVolumeClaim/data" in left(cli, *target)


def test_a_pod_two_levels_below_an_operand_of_another_name(cluster, cli):
    ns, node = cluster.namespace(), cluster.name("node")
    owner, target = operand(cluster, ns)
    cluster.apply(m.unready_node(node))
    child = m.workload("StatefulSet", "postgres", ns, spec={"nodeName": node}, owners=[owner])
    cluster.wait_ready(cluster.apply(child))

    kill_once_gone(cluster, cli, target, owner, child)

    assert "Pod/postgres-0" in left(cli, *target)


def test_the_volume_of_a_namespace_however_long_ago_it_was_released(cluster, cli):
    ns = cluster.namespace()
    claim, volume = stored_data(cluster, ns)
    target = (f"ns/{ns}", "--allow", "volume-data")

    kill_once_gone(cluster, cli, target, claim)
    wait_phase(cluster, volume, "Released")
    long_ago = {"lastPhaseTransitionTime": "2020-01-01T00:00:00Z"}
    cluster.patch(volume, {"status": long_ago}, "status")

    assert f"PersistentVolume/{cluster.name('data')}" in left(cli, *target)


@pytest.mark.parametrize("by_manifest", [True, False])
def test_a_rerun_finds_dependents_after_their_owners_crd_has_gone(cluster, cli, by_manifest):
    ns, crd = cluster.namespace(), m.crd(cluster.group, "Database")
    owner, target = operand(cluster, ns)
    cluster.apply(m.secret("stuck", ns, owners=[owner], finalizers=[f"{cluster.group}/hold"]))
    args = (*target, f"crd/databases.{cluster.group}")
    if by_manifest:
        args = ("-f", cluster.manifest(crd, m.obj(crd, "db")), "-n", ns)

    cli("apply", *args, "--yes", "--timeout=5s", expect=1)
    cluster.wait_gone(crd)
    assert "Secret" in cli("apply", *args, "--yes", "--timeout=2s", expect=1).stdout
