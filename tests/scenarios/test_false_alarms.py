"""A diagnosis changes nothing, and a run never gives up on what is still under way."""

import time

import pytest

from sandbox import manifests as m
from sandbox.aggregated import AggregatedApi
from sandbox.aggregated_kinds import InMemory
from tests.support.diagnoses import SOON, why
from tests.support.faults import relayed
from tests.support.guards import denying_webhook, wait_until_guarded
from tests.support.operators import operator
from tests.support.outcomes import RUN, summary
from tests.support.users import master_of


class IgnoresDryRuns(InMemory):
    def delete(self, namespace, name, options, dry_run):
        return super().delete(namespace, name, options, False)


def served_valves(cluster, valves, **cleanup):
    crd, finalizer = m.crd(cluster.group, "Valve"), f"{cluster.group}/close"
    parts, workload = operator(cluster.namespace("op"), [m.rule(cluster.group, "valves")])
    cluster.apply([crd, parts])
    cluster.controller(workload).finalize(crd, finalizer, **cleanup).start()
    cluster.apply(valves)
    cluster.wait_finalizer(valves, finalizer)


def valve(cluster, name, ns, **meta):
    return m.obj(m.crd(cluster.group, "Valve"), name, ns, **meta)


def test_why_tries_nothing_on_a_server_that_ignores_dry_runs(cluster, cli):
    ns, group = cluster.namespace(), f"reports.{cluster.group}"
    kind = IgnoresDryRuns(f"{group}/v1/Report")
    with AggregatedApi(cluster.sandbox, cluster.namespace("api"), [kind]):
        report = cluster.create(m.obj(f"{group}/v1/Report", "r", ns))
        for kubeconfig in (None, cluster.kubeconfig(master_of(cluster, ns))):
            why(cli, f"reports.{group}/r", "-n", ns, kubeconfig=kubeconfig)
            assert cluster.get(report)


def test_a_user_who_may_not_read_crds_still_learns_of_a_guard(cluster, cli):
    ns = cluster.namespace()
    held = valve(cluster, "v", ns)
    served_valves(cluster, [held])
    denying_webhook(cluster, held)
    wait_until_guarded(cluster, cluster.get(held))
    cluster.delete(held)
    limited = cluster.kubeconfig(master_of(cluster, ns))

    assert "denied" in why(cli, f"valves.{cluster.group}/v", "-n", ns, kubeconfig=limited).codes


def test_a_hopeless_object_does_not_end_the_wait_for_those_that_look_like_it(cluster, cli):
    ns = cluster.namespace()
    paused = valve(cluster, "a", ns, annotations={"crossplane.io/paused": "true"})
    valves = [paused, valve(cluster, "b", ns)]
    served_valves(cluster, valves, delay=5, on_cleanup=lambda _, v: v["metadata"]["name"] != "a")

    result = cli("apply", "-f", cluster.manifest(valves), *SOON, "-o", "json", expect=1)

    assert [ref["name"] for ref in summary(result)["left"]] == ["a"]


@pytest.mark.soak
def test_writes_to_a_dependent_keep_the_run_waiting_for_its_owner(cluster, cli):
    ns, hold = cluster.namespace(), f"{cluster.group}/hold"
    owner = cluster.apply(m.config_map("owner", ns))
    part = m.config_map("part", ns, finalizers=[hold])
    part["metadata"]["ownerReferences"] = [m.owner_reference(owner, block=True)]
    cluster.apply(part)
    cluster.delete(owner, propagation="Foreground")

    run = cli.start("apply", "cm/owner", "-n", ns, "--stale-after=2s", *RUN)
    for progress in range(16):
        cluster.patch(part, {"data": {"progress": str(progress)}})
        time.sleep(0.5)
    cluster.remove_finalizer(cluster.get(part), hold)

    run.wait(expect=0)
    assert not cluster.existing(owner, part)


@pytest.mark.soak
def test_a_run_outlasts_a_spell_of_errors_from_one_kind(cluster, cli):
    ns, began = cluster.namespace(), []
    cluster.apply([m.crd(cluster.group, "Valve"), valve(cluster, "v", ns)])

    def fail_for_a_while(request):
        if request.is_write:
            began.append(time.monotonic())
        elif began and "valves" in request.path and time.monotonic() - began[0] < 18:
            return 503
        return None

    with relayed(cluster, fail_for_a_while) as (kubeconfig, _):
        target = (f"valves.{cluster.group}/v", "-n", ns)
        result = cli("apply", *target, *RUN, kubeconfig=kubeconfig, expect=0)
    assert "Still waiting" in result.stderr


def test_a_job_that_no_guard_refuses_is_not_blamed(cluster, cli):
    ns = cluster.namespace()
    held = valve(cluster, "v", ns)
    served_valves(cluster, [held], on_cleanup=lambda *_: False)
    cluster.delete(held)
    job = {"kind": "Job", "name": "nightly", "namespace": ns, "apiVersion": "batch/v1"}
    cluster.apply(m.obj("v1/Event", "e", ns, involvedObject=job, reason="FailedCreate"))

    codes = why(cli, f"valves.{cluster.group}/v", "-n", ns).codes

    assert codes == {"terminating", "controller-alive"}


def test_an_account_is_not_held_back_for_a_finalizer_that_waits_for_its_users(cluster, cli):
    ns, crd = cluster.namespace(), m.crd(cluster.group, "Valve")
    account, held = m.service_account("member", ns), valve(cluster, "v", ns)
    parts, workload = operator(cluster.namespace("op"), [m.rule(cluster.group, "valves")])
    cluster.apply([crd, parts, account, held])
    in_use = f"{cluster.group}/in-use"
    controller = cluster.controller(workload)
    controller.finalize(crd, in_use, on_cleanup=lambda *_: not cluster.get(account)).start()
    cluster.wait_finalizer(held, in_use)

    cli("apply", "-f", cluster.manifest(held, account), *RUN, expect=0)

    assert not cluster.existing(held, account)
