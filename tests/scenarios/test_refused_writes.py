"""A write that the removal needs is refused: `apply` and `why` both trace it to its source."""

import pytest

from sandbox import manifests as m
from sandbox.control_plane import CONTROLLER_MANAGER
from sandbox.objects import finalizers_of
from tests.support.diagnoses import gives_up, why
from tests.support.guards import (
    denying_policy,
    denying_webhook,
    live_webhook,
    spoiling_webhook,
    wait_until_guarded,
)
from tests.support.host_volumes import host_claim
from tests.support.operators import operator


def instance(cluster, ns):
    """Each of these gives the object with the finalizer, and the target that reaches it."""
    crd, finalizer = m.crd(cluster.group, "Valve"), f"{cluster.group}/close"
    parts, workload = operator(cluster.namespace("op"), [m.rule(cluster.group, "valves")])
    valve = m.obj(crd, "v", ns)
    cluster.apply([crd, parts, valve])
    cluster.controller(workload).finalize(crd, finalizer).start()
    cluster.wait_finalizer(valve, finalizer)
    return valve, f"valves.{cluster.group}/v"


def claim(cluster, ns):
    held = cluster.apply(host_claim("data", ns, cluster.name("none")))
    cluster.wait_finalizer(held, "kubernetes.io/pvc-protection")
    return held, "pvc/data"


def pod_of_a_job(cluster, ns):
    (pod,) = cluster.wait_ready(cluster.apply(m.job("import", ns, exit_after=600)))
    return pod, "job/import"


@pytest.mark.parametrize(
    ("holder", "guard"),
    [
        pytest.param(holder, guard, marks=() if is_plainest else pytest.mark.soak)
        for holder in (instance, claim, pod_of_a_job)
        for guard in (denying_webhook, spoiling_webhook, denying_policy)
        for is_plainest in [(holder, guard) == (instance, denying_webhook)]
    ],
)
def test_what_keeps_a_finalizer_from_being_removed_is_named(cluster, cli, holder, guard):
    ns = cluster.namespace()
    held, target = holder(cluster, ns)
    source = guard(cluster, held)
    wait_until_guarded(cluster, held)

    by_apply = gives_up(cli, target, "-n", ns)
    cluster.delete(held)
    by_why = why(cli, f"{held['kind']}/{held['metadata']['name']}", "-n", ns)

    for diagnosis in (by_apply, by_why):
        assert diagnosis.names(*source)
        assert guard is spoiling_webhook or "denied" in diagnosis.codes
    assert finalizers_of(cluster.get(held))
    assert not any(map(cluster.audit.deletes, source))


@pytest.mark.soak
@pytest.mark.parametrize("refused", ["everyone", CONTROLLER_MANAGER])
def test_a_webhook_that_denies_the_namespace_controller_is_named(cluster, cli, refused):
    ns = cluster.namespace()

    def decide(request):
        is_refused = refused in ("everyone", request["userInfo"]["username"])
        return "accounts are protected" if is_refused else None

    guard = live_webhook(cluster, decide, "", "serviceaccounts", namespace=ns)
    account = m.service_account("default", ns)
    controller = cluster.kubeconfig(CONTROLLER_MANAGER)
    attempt = ("delete", "sa/default", "-n", ns, "--dry-run=server")
    cluster.wait_until(lambda: cluster.kubectl(*attempt, kubeconfig=controller, expect=None).code)

    by_apply = gives_up(cli, f"ns/{ns}")
    cluster.delete(m.namespace(ns))
    cluster.wait_until(lambda: "protected" in str(cluster.get(m.namespace(ns))["status"]))
    by_why = why(cli, f"ns/{ns}")

    for diagnosis in (by_apply, by_why):
        assert diagnosis.names(guard) and "denied" in diagnosis.codes
    assert cluster.get(account)
