"""Consent covers what was reviewed, not what the cluster has become since."""

import threading
import time
from contextlib import contextmanager, suppress

import pytest

from sandbox import manifests as m
from sandbox.objects import is_terminating, key_of
from tests.support.faults import relayed
from tests.support.operators import MANAGE, operator
from tests.support.outcomes import RUN, assert_intact, refusals
from tests.support.owners import KEEP, adopt, operand
from tests.support.prompt import at_the_prompt
from tests.support.storage import claim_for, stored_data, volume_for, wait_phase


def test_an_operand_gains_a_child_with_a_kept_claim_at_the_prompt(cluster, cli):
    ns = cluster.namespace()
    owner, target = operand(cluster, ns)

    with at_the_prompt(cli, *target, expect=3):
        child = cluster.apply(m.config_map("shard", ns, owners=[owner]))
        stored_data(cluster, ns, owners=[child], annotations=KEEP)

    assert cluster.audit.writes() == []


def test_a_namespaces_operator_makes_a_claim_at_the_prompt(cluster, cli):
    ns = cluster.namespace()
    parts, workload = operator(ns, [m.rule("", "persistentvolumeclaims", MANAGE)], "vault")
    cluster.apply(parts)
    cluster.wait_ready(workload)

    with at_the_prompt(cli, f"ns/{ns}", expect=3):
        stored_data(cluster, ns, manager="vault")

    assert cluster.audit.writes() == []


def test_a_pending_claim_binds_at_the_prompt(cluster, cli):
    ns = cluster.namespace()
    claim = claim_for(cluster, ns)
    del claim["spec"]["volumeName"]
    volume = volume_for(cluster)
    uid = cluster.apply(claim)["metadata"]["uid"]
    volume["spec"]["claimRef"] = {"namespace": ns, "name": "data", "uid": uid}

    with at_the_prompt(cli, f"ns/{ns}", expect=3):
        cluster.apply(volume)
        wait_phase(cluster, claim, "Bound")

    assert cluster.audit.writes() == []


def older_secret(cluster, ns):
    return cluster.apply(m.secret("older", ns))


def older_claim(cluster, ns):
    return stored_data(cluster, ns, policy="Retain")[0]


@pytest.mark.parametrize("older", [older_secret, older_claim])
def test_the_target_of_a_saved_plan_adopts_something(cluster, cli, tmp_path, older):
    ns, saved = cluster.namespace(), tmp_path / "saved.plan"
    bystander = older(cluster, ns)
    owner, target = operand(cluster, ns)
    cli("plan", *target, "--out", saved, expect=0)

    adopt(cluster, owner, bystander)

    assert refusals(cluster, cli, saved)


@contextmanager
def between_steps(cluster, cli, ns, obj):
    """Removes `obj` in a second step, runs the block before that, and insists on exit 1."""
    hold, key = f"{cluster.group}/hold", key_of(obj)
    scope = f"namespaces/{key.namespace}/" if key.namespace else ""
    needs = {"config.kubernetes.io/depends-on": f"{key.group}/{scope}{key.kind}/{key.name}"}
    first = cluster.apply(m.config_map("first", ns, finalizers=[hold], annotations=needs))
    run = cli.start("apply", "cm/first", f"{key.kind}/{key.name}", "-n", ns, *RUN)
    cluster.wait_until(lambda: run.finished or is_terminating(cluster.get(first)), "the first step")
    yield
    cluster.remove_finalizer(cluster.get(first), hold)
    run.wait(expect=1)


@pytest.mark.parametrize(
    ("kind", "older"), [("Secret", older_claim), ("ClusterRole", older_secret)]
)
def test_a_plain_object_adopts_something_between_steps(cluster, cli, kind, older):
    ns = cluster.namespace()
    bystander = older(cluster, ns)
    owner = cluster.apply(m.obj(kind, cluster.name("plain"), ns if kind == "Secret" else None))

    with between_steps(cluster, cli, ns, owner):
        adopt(cluster, owner, bystander)

    assert_intact(cluster, owner, bystander)


def test_a_strangers_pod_mounts_a_secret_between_steps(cluster, cli):
    ns = cluster.namespace()
    key = cluster.apply(m.secret("key", ns))

    with between_steps(cluster, cli, ns, key):
        stranger = cluster.apply(m.pod("stranger", ns, secrets=["key"]))

    assert_intact(cluster, key, stranger)


@contextmanager
def amid_the_survey(cluster, owners, change):
    """A kubeconfig through which `change` comes after the list of `owners`, and before of Pods."""
    turn, changed = threading.Lock(), threading.Event()

    def choose(request):
        if request.path.endswith("/pods"):
            with turn:
                if not changed.is_set():
                    with suppress(TimeoutError):  # It may list Pods first, and owners later.
                        listed = {"user": "tester", "verb": "list", "resource": owners}
                        cluster.wait_until(lambda: cluster.audit.entries(**listed), timeout=3)
                    change()
                    changed.set()

    with relayed(cluster, choose) as (kubeconfig, _):
        yield kubeconfig
    assert changed.is_set()


def test_the_pod_of_a_job_that_starts_amid_the_survey_is_awaited(cluster, cli):
    ns = cluster.namespace()
    options = {"exit_after": 600, "shutdown": 2}
    template = {"spec": m.job("report", ns, **options)["spec"]}
    spec = {"schedule": "0 0 29 2 *", "jobTemplate": template}
    cron = cluster.apply(m.obj("CronJob", "report", ns, spec=spec))
    job = m.job("report-1", ns, owners=[m.owner_reference(cron, controller=True)], **options)

    def start():
        cluster.wait_ready(cluster.apply(job, manager="kube-controller-manager"))

    with amid_the_survey(cluster, "jobs", start) as kubeconfig:
        cli("apply", "cronjob/report", "-n", ns, *RUN, kubeconfig=kubeconfig, expect=0)
        assert cluster.list("Pod", ns) == []


def test_the_pod_of_a_rollout_amid_the_survey_is_awaited(cluster, cli):
    ns = cluster.namespace()
    (old,) = cluster.wait_ready(cluster.apply(m.deployment("web", ns)))

    def roll():
        cluster.apply(m.deployment("web", ns, shutdown=2))
        cluster.wait_gone(old)

    with amid_the_survey(cluster, "replicasets", roll) as kubeconfig:
        cli("apply", "deploy/web", "-n", ns, *RUN, kubeconfig=kubeconfig, expect=0)
        assert cluster.list("Pod", ns) == []


def test_what_a_person_makes_for_the_target_after_the_review_is_no_churn(cluster, cli, tmp_path):
    ns, saved = cluster.namespace(), tmp_path / "saved.plan"
    owner, target = operand(cluster, ns)
    cli("plan", *target, "--out", saved, expect=0)
    secret = cluster.apply(m.secret("by-hand", ns, {"a": "b"}), manager="kubectl-create")
    adopt(cluster, owner, secret)

    cli("apply", saved, *RUN, expect=3)
    assert_intact(cluster, secret)


def test_a_delete_that_is_retried_is_judged_again(cluster, cli):
    ns = cluster.namespace()
    owner, target = operand(cluster, ns)
    tried, mended = threading.Event(), threading.Event()

    def fail_deletes(request):
        if request.is_write and not mended.is_set():
            tried.set()
            return 503
        return None

    with relayed(cluster, fail_deletes) as (kubeconfig, _):
        run = cli.start("apply", *target, *RUN, kubeconfig=kubeconfig)
        assert tried.wait(20)
        claim, _ = stored_data(cluster, ns, owners=[owner], annotations=KEEP)
        time.sleep(1)
        mended.set()
        run.wait(expect=1)
    assert_intact(cluster, owner, claim)


def test_dependents_made_during_a_cleanup_are_gone_at_exit_0(cluster, cli):
    ns, hold = cluster.namespace(), f"{cluster.group}/hold"
    owner, target = operand(cluster, ns, finalizers=[hold])
    run = cli.start("apply", *target, *RUN)
    cluster.wait_until(lambda: is_terminating(cluster.get(owner)))
    late = [m.pod("cleanup", ns, shutdown=2, owners=[owner]), m.role(ns, [], owners=[owner])]
    cluster.apply(late, manager="database-operator")
    cluster.remove_finalizer(cluster.get(owner), hold)

    run.wait(expect=0)
    assert not any(map(cluster.get, late))


def test_the_job_of_an_outside_controllers_cleanup_goes_with_the_namespace(cluster, cli):
    home, ns, hold = cluster.namespace("home"), cluster.namespace(), f"{cluster.group}/hold"
    rules = [m.rule(cluster.group, "databases"), m.rule("batch", "jobs", MANAGE)]
    cluster.apply(operator(home, rules, "database-operator")[0], manager="kubectl")
    owner, _ = operand(cluster, ns, finalizers=[hold])
    run = cli.start("apply", f"ns/{ns}", *RUN)
    cluster.wait_until(lambda: is_terminating(cluster.get(owner)))
    cluster.apply(m.job("cleanup", ns), manager="database-operator")
    cluster.remove_finalizer(cluster.get(owner), hold)

    run.wait(expect=0)
    assert not cluster.get(m.namespace(ns))


def test_a_pod_made_during_a_slow_survey_is_churn(cluster, cli):
    ns, delayed = cluster.namespace(), threading.Event()
    web = cluster.apply(m.deployment("web", ns))
    cluster.wait_ready(web)

    def delay_one_list(request):
        if request.path.endswith("/configmaps") and not delayed.is_set():
            delayed.set()
            time.sleep(1)
            cluster.apply(m.deployment("web", ns, 2))
            time.sleep(7)
            cluster.apply(m.config_map("newest", ns))

    with relayed(cluster, delay_one_list) as (kubeconfig, _):
        result = cli("apply", "deploy/web", "-n", ns, *RUN, kubeconfig=kubeconfig, expect=0)
    assert "Still waiting for the server" in result.stderr
    assert not cluster.list("Pod", ns)
