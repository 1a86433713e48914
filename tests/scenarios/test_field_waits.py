"""Deletions that no order can finish and no wait will, so the run has to say why and end."""

from sandbox import ApiError
from sandbox import manifests as m
from sandbox.objects import finalizers_of, is_terminating
from tests.support.charts import HookedApp, Release
from tests.support.operators import operator
from tests.support.outcomes import assert_intact

RUN = ("--yes", "--stale-after", "1s", "--timeout", "20s")


def ends_early(cli, *target):
    """Insists on a refusal, or on a failure before the timeout. Gives the output, unwrapped."""
    result = cli("apply", *target, *RUN)
    report = " ".join(result.output.split())
    assert result.code in (1, 3)
    assert "timed out" not in report.lower()
    return report


def intercept_updates(cluster, decide, group, resources, namespace, *, mutating=False):
    """Someone else's webhook, which stays up throughout. Gives its name and its backend."""
    home, name = cluster.namespace("hook"), cluster.name("intercept")
    workload, service = m.deployment("hook", home), m.service("hook", home)
    cluster.apply([workload, service])
    cluster.wait_ready(workload)
    webhook = cluster.admission_webhook(service, workload, decide)
    matched = (webhook.client_config, group, resources, "CREATE UPDATE")
    cluster.apply(m.webhook_configuration(name, *matched, mutating=mutating, namespace=namespace))
    return name, webhook


def update_error(cluster, obj):
    """What a dry run of a harmless change runs into, if anything."""
    try:
        cluster.api.request(
            "PATCH",
            cluster.api.path(obj),
            {"metadata": {"labels": {"probe": "yes"}}},
            query={"dryRun": "All"},
            content_type="application/merge-patch+json",
        )
    except ApiError as error:
        return str(error)
    return ""


def test_injector_that_makes_every_update_of_a_pod_invalid_is_named(cluster, cli):
    """https://github.com/kubernetes/kubernetes/issues/121605

    The Job controller cannot remove its finalizer, and the server's error names no webhook.
    """
    home = cluster.namespace()
    job = m.job("mail", home, exit_after=600)
    (pod,) = cluster.wait_ready(cluster.apply(job))
    agent = {"name": "agent", "image": "example.invalid/agent"}
    patch = [{"op": "add", "path": "/spec/initContainers", "value": [agent]}]
    injector, _ = intercept_updates(cluster, lambda _: patch, "", "pods", home, mutating=True)
    cluster.wait_until(lambda: "may not add or remove containers" in update_error(cluster, pod))

    report = ends_early(cli, "job/mail", "-n", home)

    assert "may not add or remove containers" in report
    assert injector in report
    assert "$ kubectl" in report
    assert finalizers_of(cluster.get(pod)) == ["batch.kubernetes.io/job-tracking"]


def test_webhook_that_denies_only_the_garbage_collector(cluster, cli):
    """https://github.com/chaos-mesh/chaos-mesh/issues/5079

    A built-in kind plays the schedule, since the collector takes up to 30 s to see a new one.
    """
    home, denied = cluster.namespace(), []
    template = {"spec": m.job("run", home)["spec"]}
    spec = {"schedule": "0 0 1 1 *", "suspend": True, "jobTemplate": template}
    schedule = cluster.apply(m.obj("CronJob", "nightly", home, spec=spec))

    def decide(request):
        if (user := request["userInfo"]["username"]) in ("admin", "tester"):
            return None
        denied.append(user)
        return f"{user} may not run experiments"

    name, webhook = intercept_updates(cluster, decide, "batch", "cronjobs", home)
    cluster.wait_until(lambda: not update_error(cluster, schedule) and webhook.requests)
    cluster.delete(schedule, propagation="Foreground")
    cluster.wait_until(lambda: denied)
    target = ("cronjob/nightly", "-n", home)

    explanation = cli("why", *target, expect=0).stdout
    cli("apply", *target, *RUN, expect=0)

    assert not cluster.get(schedule)
    assert name in explanation


def test_paused_resource_is_blamed_on_its_pause(cluster, cli):
    """https://github.com/crossplane/crossplane/issues/4839"""
    home, finalizer, pause = cluster.namespace(), f"{cluster.group}/unbind", "crossplane.io/paused"
    crd = m.crd(cluster.group, "Database")
    rules = [m.rule(cluster.group, "databases databases/status")]
    parts, workload = operator(cluster.namespace("op"), rules)
    database = m.obj(crd, "orders", home)
    cluster.apply([crd, parts, database])
    paused = {"conditions": [{"type": "Synced", "status": "False", "reason": "ReconcilePaused"}]}

    def reconcile(process, live):
        if live["metadata"].get("annotations", {}).get(pause) == "true":
            process.patch(live, {"status": paused}, "status")
        elif is_terminating(live):
            process.remove_finalizer(live, finalizer)
        else:
            process.add_finalizer(live, finalizer)

    cluster.controller(workload).watch(crd, reconcile).start()
    cluster.wait_finalizer(database, finalizer)
    cluster.patch(database, {"metadata": {"annotations": {pause: "true"}}})
    cluster.wait_until(lambda: cluster.get(database).get("status") == paused)

    report = ends_early(cli, f"ns/{home}")

    assert "kubectl annotate" in report
    assert f"{pause}-" in report
    assert finalizers_of(cluster.get(database)) == [finalizer]
    assert_intact(cluster, m.namespace(home))


def test_hook_whose_pod_a_quota_forbids(cluster, cli):
    """https://github.com/apache/solr-operator/issues/715"""
    home = cluster.namespace()
    app = HookedApp(home)
    release = Release(cluster, "app", home).install([*app.objects, app.pre])
    cluster.wait_ready(app.deployment)
    quota = m.obj("ResourceQuota", "budget", home, spec={"hard": {"limits.cpu": "4"}})
    cluster.apply(quota)
    cluster.wait_until(lambda: cluster.get(quota).get("status", {}).get("used"))

    report = ends_early(cli, *release.target)

    assert "budget" in report
    assert "must specify limits.cpu" in report
    assert "--no-hooks" in report
    assert_intact(cluster, app.objects, release.record())
    cli("apply", *release.target, "--no-hooks", *RUN, expect=0)
    assert not cluster.existing(app.objects, app.pre, release.record())


def test_finalizer_of_a_platform_feature_that_was_switched_off(cluster, cli):
    """https://github.com/aws/aws-network-policy-agent/issues/567

    The node agent still runs and reads the finalizer's group, and the platform's role remains.
    Nothing tells that from a slow controller, so the run has to wait, and may not strip.
    """
    home, group = cluster.namespace(), "networking.k8s.aws"
    finalizer, user = f"{group}/resources", "eks:network-policy-controller"
    reads = [m.rule(group, "policyendpoints", "get list watch")]
    parts, agent = operator(cluster.namespace("system"), reads, "aws-node", "DaemonSet")
    rules = [m.rule(group, "policyendpoints"), m.rule("networking.k8s.io", "networkpolicies")]
    platform = [m.role(user, rules), m.binding(user, user, user)]
    policy = m.obj("NetworkPolicy", "isolate", home, spec={"podSelector": {}})
    cluster.apply([m.crd(group, "PolicyEndpoint"), parts, platform, policy])
    held = m.obj("NetworkPolicy", "isolate", home, finalizers=[finalizer])
    cluster.apply(held, manager="controller")
    cluster.wait_ready(agent)
    target = ("networkpolicy/isolate", "-n", home)

    stripping = ("--strip-finalizers", "--stale-after", "1s", "--timeout", "4s", "--yes")
    report = " ".join(cli("apply", *target, *stripping, expect=1).output.split())

    assert "switched off" in report
    assert f"--force-finalizer {finalizer}" in report
    assert finalizers_of(cluster.get(policy)) == [finalizer]
    assert "leak" in cli("apply", *target, "--force-finalizer", finalizer, *RUN, expect=0).output
    assert not cluster.get(policy)
