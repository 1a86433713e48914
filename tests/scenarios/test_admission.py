"""Webhooks, APIServices and converters, live and dead."""

import time

from sandbox import manifests as m
from tests.support.faults import relayed


def wait_until_refused(cluster, obj):
    cluster.wait_until(lambda: cluster.delete_error(obj), "the webhook to take effect")


def dead_api(cluster, service):
    registration = cluster.apply(m.api_service(f"metrics.{cluster.group}", service))
    accept = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList"

    def stale():
        groups = cluster.api.request("GET", "/apis", accept=accept)["items"]
        return any(v.get("freshness") == "Stale" for g in groups for v in g["versions"])

    cluster.wait_until(stale, "discovery to notice")
    return registration


def test_the_products_own_dead_webhook_apiservice_and_converter_do_not_stop_it(cluster, cli):
    ns = cluster.name("product")
    service = m.service("backend", ns)
    # The preferred version is v2, and only the stored v1 can be read without the converter.
    crd = m.crd(cluster.group, "Valve", versions=("v1", "v2"))
    valve = m.obj(crd, "v", ns, finalizers=[f"{cluster.group}/close"])
    installed = [m.namespace(ns), service, m.deployment("backend", ns, crash=True), crd, valve]
    cluster.apply(installed)
    cluster.apply(
        m.crd(cluster.group, "Valve", versions=("v1", "v2"), conversion=m.client_config(service))
    )
    # Both are registered at run time, so the manifest does not name them.
    guard = m.webhook_configuration(
        ns, m.client_config(service), "*", "*", "UPDATE DELETE", namespace=ns
    )
    cluster.apply(guard, manager="backend")
    registration = dead_api(cluster, service)
    wait_until_refused(cluster, service)

    cli(
        "apply",
        "-f",
        cluster.manifest(installed),
        "--strip-finalizers",
        "--stale-after",
        "1s",
        "-y",
        expect=0,
    )

    assert cluster.existing(m.namespace(ns), crd, guard, registration) == []


def test_its_own_failing_webhook_is_removed_however_slow_the_look_at_it(cluster, cli):
    ns, delays = cluster.namespace(), []
    service, backend = m.service("backend", ns), m.deployment("backend", ns)
    guard = m.webhook_configuration(
        ns, m.client_config(service), "", "secrets", "DELETE", namespace=ns
    )
    installed = [service, backend, m.secret("key", ns), guard]
    cluster.apply(installed)
    cluster.wait_ready(backend)
    wait_until_refused(cluster, installed[2])

    def delay_the_first_look(request):
        if request.method == "DELETE" and "/secrets/" in request.path and not delays:
            delays.append(4.7)
        elif "validatingwebhookconfigurations" in request.path and any(delays):
            pause, delays[0] = delays[0], 0
            time.sleep(pause)

    with relayed(cluster, delay_the_first_look) as (slow, _):
        cli("apply", "-f", cluster.manifest(installed), "--yes", kubeconfig=slow, expect=0)

    assert delays == [0] and not cluster.existing(*installed)


def test_a_dead_converter_with_objects_in_an_old_version_takes_consent(cluster, cli):
    ns = cluster.namespace()
    old = m.crd(cluster.group, "Valve", versions=("v1", "v2"))
    cluster.apply([old, m.obj(old, "v", ns)])
    converter = m.client_config(m.service("gone", ns))
    crd = cluster.apply(m.crd(cluster.group, "Valve", versions=("v2", "v1"), conversion=converter))
    command = ("apply", f"crd/{crd['metadata']['name']}", "--yes")
    cluster.wait_until(lambda: cli(*command, "--dry-run").stdout.count("--allow unseen"), "failure")

    assert (
        "conversion webhook" in cli("why", f"valves.{cluster.group}/v", "-n", ns, expect=0).stdout
    )
    cli(*command, "--allow", "unseen", expect=0)

    assert cluster.get(crd) is None


def test_a_webhook_that_has_endpoints_but_keeps_failing_counts_as_dead(cluster, cli):
    ns = cluster.namespace()
    service, backend, guarded = (
        m.service("hook", ns),
        m.deployment("hook", ns),
        m.config_map("c", ns),
    )
    guard = m.webhook_configuration(ns, m.client_config(service), "", "configmaps", namespace=ns)
    cluster.apply([service, backend, guarded, guard])
    cluster.wait_ready(backend)
    wait_until_refused(cluster, guarded)

    cli("apply", "-f", cluster.manifest(service, backend, guarded, guard), "--yes", expect=0)

    assert cluster.existing(service, backend, guarded, guard) == []


def test_a_live_guard_is_obeyed_and_outlasts_what_it_guards(cluster, cli):
    ns = cluster.namespace()
    service, backend = cluster.apply([m.service("hook", ns), m.deployment("hook", ns)])
    locked = {"yes"}
    hook = cluster.admission_webhook(service, backend, lambda _: "ask the DBA" if locked else None)
    guard = m.webhook_configuration(ns, hook.client_config, "", "secrets", namespace=ns)
    guarded = m.secret("ledger", ns)
    cluster.apply([guarded, guard])
    cluster.wait_until(lambda: "DBA" in str(cluster.delete_error(guarded)), "the denial")
    cluster.wait_until(
        lambda: any(s.get("endpoints") for s in cluster.list("EndpointSlice", ns)), "endpoints"
    )
    command = ("apply", "-f", cluster.manifest(service, backend, guarded, guard), "--yes")

    assert "ask the DBA" in cli(*command, "--dry-run=server", expect=1).stderr
    assert "ask the DBA" in cli("why", "secret/ledger", "-n", ns, expect=0).stdout
    assert "ask the DBA" in cli(*command, expect=1).stderr
    assert {write.name for write in cluster.audit.writes()} == {"ledger"}

    locked.clear()
    cluster.audit.mark()
    cli(*command, expect=0)
    cluster.audit.assert_order(guarded, guard, [service, backend])


def test_someone_elses_dead_webhook_is_named_and_left(cluster, cli):
    ns = cluster.namespace()
    guarded, free = m.secret("guarded", ns), m.config_map("free", ns)
    theirs = m.client_config(m.service("gone", "elsewhere"))
    guard = m.webhook_configuration(ns, theirs, "", "secrets", namespace=ns)
    cluster.apply([guarded, free, guard])
    wait_until_refused(cluster, guarded)

    result = cli("apply", "secret/guarded", "cm/free", "-n", ns, "--yes", expect=1)

    assert f"kubectl delete validatingwebhookconfiguration/{ns}" in result.stderr
    assert cluster.audit.history(guard)[1:] == []
    assert cluster.get(free) is None


def test_someone_elses_dead_apiservice_is_named_and_left(cluster, cli):
    ns = cluster.namespace()
    theirs = dead_api(cluster, m.service("gone", "elsewhere"))
    name = theirs["metadata"]["name"]

    assert name in cli("apply", f"ns/{ns}", "--yes", expect=3).stdout
    result = cli("apply", f"ns/{ns}", "--allow", "unseen", "--yes", expect=1)

    assert "Not finished" in result.stdout
    assert f"kubectl delete apiservice/{name}" in result.stderr
    assert cluster.audit.deletes(theirs) == []
