"""What the cluster deletes along with an object, though its collector has no part in it."""

import pytest

from sandbox import manifests as m
from tests.support.outcomes import RUN, assert_intact, refusals
from tests.support.owners import KEEP
from tests.support.plans import plan
from tests.support.storage import (
    claim_for,
    snapshot,
    start_provisioner,
    stored_data,
    volume_for,
    wait_phase,
)


@pytest.fixture
def endpoints(cluster):
    """Made by hand, for a Service with no selector."""
    ns, ports = cluster.namespace(), [{"port": 5432}]
    subsets = [{"addresses": [{"ip": "203.0.113.7"}], "ports": ports}]
    cluster.apply(m.obj("Service", "db", ns, spec={"ports": ports}))
    return cluster.apply(m.obj("Endpoints", "db", ns, subsets=subsets))


def test_endpoints_that_are_to_be_kept_outlast_the_run(cluster, cli, endpoints):
    ns = endpoints["metadata"]["namespace"]

    result = cli("apply", "svc/db", "-n", ns, "--keep", "endpoints/db", *RUN)

    assert result.code in (0, 3)
    assert_intact(cluster, endpoints)


def test_endpoints_that_go_with_their_service_are_shown_and_backed_up(cli, endpoints, tmp_path):
    target = ("svc/db", "-n", endpoints["metadata"]["namespace"])

    assert "Endpoints/db" in plan(cli, *target).removes
    cli("apply", *target, "--backup", tmp_path, *RUN, expect=0)

    assert any("203.0.113.7" in file.read_text() for file in tmp_path.rglob("*.json"))


@pytest.mark.parametrize("group", [False, True], ids=["snapshot", "group snapshot"])
def test_a_namespace_with_a_snapshot_set_to_be_deleted_takes_consent(cluster, cli, group):
    ns = cluster.namespace()
    _, lost = snapshot(cluster, ns, "lost", "Delete", group=group)
    snapshot(cluster, ns, "safe", "Retain", group=group)

    planned = plan(cli, f"ns/{ns}", expect=3)

    at_risk = [chain[-1] for chain in planned.risks["volume-data"]]
    assert at_risk == [f"{lost['kind']}/{cluster.name('lost')}"]
    assert f"{lost['kind']}/{cluster.name('safe')}" not in planned.removes


def test_a_snapshots_content_that_is_named_takes_consent(cluster, cli):
    snapshot(cluster, cluster.namespace(), "lost", "Delete")

    assert "volume-data" in refusals(cluster, cli, f"volumesnapshotcontent/{cluster.name('lost')}")


def test_a_cluster_scoped_object_goes_with_the_config_map_or_secret_that_owns_it(cluster, cli):
    ns = cluster.namespace()
    owners = cluster.apply([m.config_map("root", ns), m.secret("root", ns)])
    strays = cluster.apply(
        [m.role(cluster.name(owner["kind"].lower()), [], owners=[owner]) for owner in owners]
    )

    cli("apply", "cm/root", "secret/root", "-n", ns, *RUN, expect=0)

    assert cluster.existing(strays) == []


def test_a_kept_dependent_of_a_volume_survives_it(cluster, cli):
    ns, other = cluster.namespace(), cluster.namespace("other")
    _, volume = stored_data(cluster, ns)
    start_provisioner(cluster)
    key = cluster.apply(m.secret("key", other, owners=[cluster.get(volume)], annotations=KEEP))

    cli("apply", "pvc/data", "-n", ns, "--allow", "volume-data", *RUN, expect=0)
    assert not cluster.get(key)["metadata"].get("ownerReferences")


def test_a_volume_that_a_pending_claim_only_asks_for_stays(cluster, cli):
    ns, volume = cluster.namespace(), cluster.apply(volume_for(cluster))
    wait_phase(cluster, volume, "Available")
    claim = claim_for(cluster, ns)
    claim["spec"]["resources"] = {"requests": {"storage": "9Gi"}}
    cluster.apply(claim)

    cli("apply", "pvc/data", "-n", ns, *RUN, expect=0)
    assert_intact(cluster, volume)
