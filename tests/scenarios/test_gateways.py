"""What stands in front of the API server may answer in its place. That never means gone."""

import threading

from sandbox import manifests as m
from sandbox.faults import EMPTY_JSON, WEB_PAGE
from tests.support import outputs
from tests.support.faults import relayed


def test_a_route_that_is_missing_for_a_moment_is_retried_and_the_order_holds(cluster, cli):
    ns, seen = cluster.namespace(), set()
    key, web = cluster.apply([m.secret("key", ns), m.pod("web", ns, secrets=["key"], shutdown=0.5)])
    cluster.wait_until(lambda: cluster.get(web)["status"]["phase"] == "Running", "the Pod")

    def miss_once(request):
        what = (request.method, request.path, request.is_watch)
        if what in seen or f"/{ns}/" not in request.path:
            return None
        seen.add(what)
        return WEB_PAGE if request.is_watch else 404

    with relayed(cluster, miss_once) as (kubeconfig, relay):
        cli("apply", "pod/web", "secret/key", "-n", ns, "-y", kubeconfig=kubeconfig, expect=0)

    cluster.audit.assert_order(web, key)
    assert relay.injected[404]


def test_a_route_that_stays_missing_ends_at_the_timeout_with_a_true_summary(cluster, cli):
    ns, lost = cluster.namespace(), threading.Event()
    cluster.apply(m.secret("key", ns))
    command = ("apply", "secret/key", "-n", ns, "-y", "-o", "json", "--timeout", "3s")

    def from_the_delete_on(request):
        if request.method == "DELETE":
            lost.set()
        return 404 if lost.is_set() else None

    with (
        relayed(cluster, from_the_delete_on) as (breaking, _),
        relayed(cluster, lambda r: 404 if "/secrets" in r.path else None) as (broken, _),
    ):
        runs = [cli.start(*command, kubeconfig=config) for config in (breaking, broken)]
        running, planning = (outputs.events(run.wait(expect=1).stdout)[-1] for run in runs)

    assert (running["outcome"], running["removed"]) == ("timeout", 0)
    assert planning["outcome"] == "timeout"
    assert "while planning" in runs[1].stderr and "404" in runs[1].stderr


def test_an_answer_that_is_not_from_kubernetes_is_one_line_that_names_the_server(cluster, cli):
    for answer in (WEB_PAGE, 302):
        with relayed(cluster, lambda _, answer=answer: answer) as (kubeconfig, relay):
            (line,) = cli("plan", "ns/x", kubeconfig=kubeconfig, expect=1).stderr.splitlines()
        assert relay.url in line and "other than Kubernetes" in line


def test_an_empty_success_is_not_a_delete(cluster, cli):
    ns = cluster.namespace()
    key, _ = cluster.apply([m.secret("key", ns), m.pod("web", ns, secrets=["key"])])

    with relayed(cluster, lambda r: EMPTY_JSON if r.is_write and "/pods" in r.path else None) as (
        kubeconfig,
        _,
    ):
        cli("apply", "pod/web", "secret/key", "-n", ns, "-y", kubeconfig=kubeconfig, expect=1)

    assert cluster.get(key)
