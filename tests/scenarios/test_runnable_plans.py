"""A plan that is shown can be run to its end."""

import pytest

from sandbox import manifests as m
from tests.stand_ins.olm_v0 import OlmV0
from tests.stand_ins.openshift import openshift
from tests.stand_ins.openshift_defaults import furnish
from tests.support.diagnoses import gives_up
from tests.support.host_volumes import host_claim, host_volume, wait_bound
from tests.support.outcomes import RUN, assert_intact, refusals
from tests.support.plans import plan
from tests.support.storage import stored_data, wait_phase


@pytest.mark.soak
@pytest.mark.parametrize("form", ["--recipe", "-f"])
def test_olm_goes_though_its_package_server_runs_as_its_own_account(cluster, cli, form):
    olm = OlmV0(cluster, "olm").install()
    server = olm.package_server()
    target = "olm-v0" if form == "--recipe" else cluster.manifest(olm.manifest)

    cli("apply", form, target, "--yes", "--timeout=60s", "--settle=0.5s", expect=0)

    assert not cluster.existing(olm.manifest, server.parts, server.auth_reader)
    cluster.audit.assert_order(server.csv, olm.olm_operator)
    cluster.audit.assert_order(server.operand.pods, olm.account)
    made = cluster.audit.entries(verb="create", resource="replicasets", namespace="olm", code=201)
    assert len(made) == 3, "A ReplicaSet went before its Deployment, which made another"


@pytest.mark.soak
def test_the_accounts_that_openshift_makes_again_are_left_to_the_namespace(cluster, cli):
    ns = cluster.namespace()
    furniture = furnish(cluster, ns)
    cluster.wait_ready(cluster.apply(m.deployment("web", ns, shutdown=1)))

    with openshift(cluster.sandbox, cluster.namespace("api")):
        cli("apply", f"ns/{ns}", *RUN, expect=0)

    assert not cluster.get(m.namespace(ns))
    assert "tester" not in {entry.user for obj in furniture for entry in cluster.audit.deletes(obj)}


def test_a_volume_that_is_recycled_is_not_awaited(cluster, cli):
    ns = cluster.namespace()
    claim = cluster.apply(host_claim("data", ns, cluster.name("shared")))
    volume = cluster.apply(host_volume(cluster.name("data"), claim, "Recycle"))
    wait_bound(cluster, claim)
    assert "volume-data" in refusals(cluster, cli, "pvc/data", "-n", ns)

    cli("apply", "pvc/data", "-n", ns, "--allow=volume-data", "--yes", "--timeout=15s", expect=0)

    assert not cluster.get(claim)
    wait_phase(cluster, volume, "Available")
    assert not cluster.audit.deletes(volume)


@pytest.mark.soak
def test_a_claim_that_a_running_pod_mounts_is_refused_and_never_long_awaited(cluster, cli):
    ns = cluster.namespace()
    claim, _ = stored_data(cluster, ns, policy="Retain")
    cluster.wait_ready(cluster.apply(m.deployment("db", ns, claims=["data"])))

    assert refusals(cluster, cli, "pvc/data", "-n", ns)
    assert_intact(cluster, claim)
    consent = ("pvc/data", "-n", ns, "--allow", "in-use")
    assert "cannot go while" in plan(cli, *consent).document["notes"][0]
    assert "deployment/db" in gives_up(cli, *consent).with_code("in-use")["fix"]


def test_a_claim_that_a_finished_pod_mounts_is_refused_whatever_the_consent(cluster, cli):
    ns = cluster.namespace()
    claim, _ = stored_data(cluster, ns, policy="Retain")
    job = cluster.apply(m.job("load", ns, claims=["data"]))
    cluster.wait_until(lambda: cluster.get(job)["status"].get("succeeded"))

    assert "blocked" in refusals(cluster, cli, "pvc/data", "-n", ns, "--allow", "in-use")
    assert "job/load" in cli("plan", "pvc/data", "-n", ns, expect=3).stdout
    cli("apply", "pvc/data", "-n", ns, "job/load", *RUN, expect=0)
    assert not cluster.existing(claim, job)
