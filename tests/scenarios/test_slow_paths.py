"""What stands between the command and the cluster hangs, or speaks another dialect."""

import json
import shlex
import threading
from dataclasses import dataclass, field

import pytest
import yaml

from sandbox import manifests as m
from sandbox.aggregated import AggregatedApi
from sandbox.aggregated_kinds import InMemory
from sandbox.faults import SILENCE
from tests.support.faults import relayed
from tests.support.outcomes import RUN, summary

EXEC = "client.authentication.k8s.io/v1"


@dataclass(kw_only=True)
class Hanging(InMemory):
    """Answers the cluster's own controllers, which later tests still need."""

    released: threading.Event = field(default_factory=threading.Event)

    def list(self, namespace, selector, caller):
        if caller.user == "tester":
            self.released.wait()
        return super().list(namespace, selector, caller)


@pytest.fixture
def hanging_api(cluster):
    kind = Hanging(f"slow.{cluster.group}/v1/Report")
    with AggregatedApi(cluster.sandbox, cluster.namespace("api"), [kind]):
        yield f"slow.{cluster.group}"
        kind.released.set()


@pytest.fixture
def stopping_app(cluster):
    """Its manifests, and its Pod, which its account has to wait for."""
    ns = cluster.namespace()
    app = [m.service_account("web", ns), m.deployment("web", ns, account="web", shutdown=1.5)]
    cluster.apply(app)
    return app, *cluster.wait_ready(app[1])


def with_plugin(cluster, tmp_path, write, before=""):
    """A kubeconfig whose plugin runs `before`, and prints the credential as `write` spells it."""
    status = {"token": cluster.sandbox.tokens["tester"]}
    printed = write({"apiVersion": EXEC, "kind": "ExecCredential", "status": status})
    script = f"{before}\nprintf %s {shlex.quote(printed)}"
    plugin = {"apiVersion": EXEC, "interactiveMode": "Never", "command": "sh"}
    config = json.loads(cluster.kubeconfig().read_text())
    config["users"][0]["user"] = {"exec": plugin | {"args": ["-c", script]}}
    (tmp_path / "config").write_text(json.dumps(config))
    return tmp_path / "config"


@pytest.mark.soak
def test_an_unrelated_api_that_hangs_is_named_and_can_be_passed_over(cluster, cli, hanging_api):
    ns = cluster.namespace()
    settings = cluster.apply(m.config_map("a", ns))
    command = ("apply", "cm/a", "-n", ns, "--yes", "-o", "json")

    refusals = summary(cli(*command, "--timeout=30s", expect=3))["refusals"]

    assert [risk["name"] for risk in refusals] == ["unseen"]
    assert hanging_api in json.dumps(refusals)
    assert not cluster.audit.writes()
    cli(*command, "--allow", "unseen", "--timeout=60s", expect=0)
    assert not cluster.get(settings)


@pytest.mark.soak
def test_a_watch_that_falls_silent_is_noticed(cluster, cli, stopping_app):
    app, pod = stopping_app
    watched = set()

    def choose(request):
        if not request.is_watch or request.path in watched:
            return None
        watched.add(request.path)
        return SILENCE

    with relayed(cluster, choose) as (kubeconfig, _):
        cli("apply", "-f", cluster.manifest(app), *RUN, kubeconfig=kubeconfig, expect=0)

    assert any(path.endswith("/pods") for path in watched)
    cluster.audit.assert_order(pod, app[0])


@pytest.mark.soak
def test_what_went_behind_a_silent_watch_is_not_reported_as_left(cluster, cli, stopping_app):
    app, pod = stopping_app
    command = ("apply", "-f", cluster.manifest(app), "--yes", "--timeout=8s", "-o", "json")

    with relayed(cluster, lambda request: SILENCE if request.is_watch else None) as (silent, _):
        result = cli(*command, kubeconfig=silent)

    assert not cluster.get(pod)
    assert "Pod" not in {ref["kind"] for ref in summary(result)["left"]}


@pytest.mark.parametrize("status", [400, pytest.param(406, marks=pytest.mark.soak)])
def test_a_proxy_that_rejects_metadata_only_reads_is_asked_for_plain_json(cluster, cli, status):
    ns = cluster.namespace()
    owner = cluster.apply(m.config_map("a", ns))
    dependent = cluster.apply(m.secret("b", ns, {"key": "never-to-be-shown"}, owners=[owner]))

    def choose(request):
        is_partial = "as=PartialObjectMetadata" in request.accept
        return status if request.method == "GET" and is_partial else None

    with relayed(cluster, choose) as (proxy, _):
        result = cli("apply", "cm/a", "-n", ns, *RUN, "-o", "json", kubeconfig=proxy, expect=0)

    assert summary(result)["removed"] == 2
    assert not cluster.existing(owner, dependent)
    assert "never-to-be-shown" not in result.output and "bmV2ZXItdG8t" not in result.output


def test_a_credential_plugin_may_print_yaml(cluster, cli, tmp_path):
    config = with_plugin(cluster, tmp_path, yaml.safe_dump)
    cluster.kubectl("get", "ns/default", kubeconfig=config)

    cli("why", "ns/default", kubeconfig=config, expect=0)


def test_a_credential_plugins_child_that_holds_stderr_is_not_awaited(cluster, cli, tmp_path):
    settings = cluster.apply(m.config_map("a", cluster.namespace()))
    alive = tmp_path / "alive"
    alive.touch()
    agent = f"while [ -e {shlex.quote(str(alive))} ]; do sleep 0.2; done >/dev/null &"
    config = with_plugin(cluster, tmp_path, json.dumps, agent)

    try:
        cli("apply", "-f", cluster.manifest(settings), *RUN, kubeconfig=config, expect=0)
    finally:
        alive.unlink()

    assert not cluster.get(settings)
