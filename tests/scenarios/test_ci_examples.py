"""The files in docs/examples, run against the sandbox."""

import os
import re
import subprocess

import yaml

from sandbox import commands
from sandbox import manifests as m
from tests.support import outputs

EXAMPLES = outputs.DOCS / "examples"
LABELS = {"app.kubernetes.io/part-of": "shop"}


def run_teardown_lines(scripts, cluster, folder, **variables):
    env = commands.environment(cluster.sandbox.tester_kubeconfig) | variables
    env["PATH"] = f"{commands.TEARDOWN.parent}{os.pathsep}{env['PATH']}"
    ours = [script for script in scripts if re.match("(exec )?teardown ", script)]
    for script in ours:
        subprocess.run(["bash", "-euc", script], env=env, cwd=folder, check=True, timeout=90)
    return len(ours)


def shop(cluster, ns):
    app = [
        m.secret("key", ns, labels=LABELS),
        m.service("shop", ns, labels=LABELS),
        m.deployment("shop", ns, secrets=["key"], labels=LABELS),
    ]
    cluster.apply(app)
    return [*app, *cluster.wait_ready(app[-1])]


def test_github_actions(cluster, tmp_path):
    job = yaml.safe_load((EXAMPLES / "github-actions.yaml").read_text())["jobs"]["remove"]
    ns, summary = cluster.namespace(), tmp_path / "summary.md"
    app = shop(cluster, ns)

    scripts = [step.get("run", "") for step in job["steps"]]
    variables = {"PREVIEW": ns, "GITHUB_STEP_SUMMARY": str(summary)}
    assert run_teardown_lines(scripts, cluster, tmp_path, **variables) == 2

    assert "PREVIEW" in job["env"] and cluster.existing(m.namespace(ns), *app) == []
    assert set(outputs.junit(tmp_path / job["steps"][-1]["with"]["path"]).values()) == {None}
    assert "teardown apply: Removed" in summary.read_text()


def test_gitlab_ci(cluster, tmp_path):
    pipeline = yaml.safe_load((EXAMPLES / "gitlab-ci.yaml").read_text())
    ns = cluster.namespace()
    app = shop(cluster, ns)

    scripts = pipeline["plan"]["script"] + pipeline["remove"]["script"]
    variables = pipeline["variables"] | {"APP_NAMESPACE": ns}
    assert run_teardown_lines(scripts, cluster, tmp_path, **variables) == 2

    assert cluster.existing(*app) == []
    artifacts = pipeline["remove"]["artifacts"]
    assert set(outputs.junit(tmp_path / artifacts["reports"]["junit"]).values()) == {None}
    events = outputs.events((tmp_path / artifacts["paths"][0]).read_text())
    assert {"key", "shop"} <= {e["ref"]["name"] for e in events if e["event"] == "gone"}
    assert [e["time"] for e in events] == sorted(e["time"] for e in events)


def test_the_job_can_do_its_work_with_its_own_rbac(cluster, cli):
    ns = cluster.namespace()
    app, bystander = shop(cluster, ns), cluster.apply(m.secret("other", ns))
    cluster.kubectl("apply", "-n", ns, "-f", EXAMPLES / "job.yaml")
    (pod,) = cluster.wait_until(
        lambda: cluster.list("Pod", ns, labels="job-name=teardown"), "the Job's Pod"
    )
    account = m.service_account(pod["spec"]["serviceAccountName"], ns)
    inside = cluster.kubeconfig(token=cluster.token(account, pod=pod), namespace=ns)

    program, *args = pod["spec"]["containers"][0]["command"]
    cli(*args, kubeconfig=inside, expect=0)

    assert program == "teardown"
    assert cluster.existing(*app) == [] and cluster.get(bystander)
    assert cluster.audit.delete_requested(app[0]).user == m.username(account)
