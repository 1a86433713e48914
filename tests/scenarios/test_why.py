"""`teardown why`, and finishing what is already stuck."""

import json

from sandbox import manifests as m


def codes(result):
    def leaves(cause):
        return [code for child in cause.get("causes", ()) for code in leaves(child)] or [
            cause["code"]
        ]

    return sorted(code for cause in json.loads(result.stdout)["causes"] for code in leaves(cause))


def test_a_stuck_namespace_is_explained_and_finished_with_nothing_left_in_etcd(cluster, cli):
    ns, finalizer = cluster.namespace(), f"{cluster.group}/close"
    crd = m.crd(cluster.group, "Valve")
    valves = [m.obj(crd, f"v{n}", ns, finalizers=[finalizer]) for n in range(3)]
    cluster.apply([crd, valves])
    cluster.delete(crd)
    cluster.delete(m.namespace(ns))
    cluster.wait_until(
        lambda: all("deletionTimestamp" in v["metadata"] for v in cluster.list(crd, ns)), "it"
    )

    text = " ".join(cli("why", f"ns/{ns}", expect=0).stdout.replace("│", "").split())
    assert f"finalizer {finalizer}: its controller is absent" in text
    assert "2 more like it" in text
    assert "carries out every pending deletion (3 Valves)" in text
    assert f"Namespace {ns}" in cli("why", expect=0).stdout
    assert cluster.audit.writes() == []

    cli("apply", f"ns/{ns}", "--strip-finalizers", "--stale-after", "1s", "--yes", expect=0)

    cluster.wait_gone(crd)
    cluster.apply([m.namespace(ns), crd])
    assert cluster.list(crd) == []
    assert {write.resource for write in cluster.audit.writes()} == {"valves"}


def test_each_state_of_a_controller_has_its_own_cause(cluster, cli):
    ns = cluster.namespace()
    operators = {
        state: m.deployment(cluster.name(state), ns, account=state, crash=state == "down")
        for state in ("alive", "down", "barred")
    }
    cluster.apply([m.service_account("barred", ns), list(operators.values())])
    for state, operator in operators.items():
        crd = m.crd(cluster.group, state.title())
        if state != "barred":
            cluster.apply(m.rbac(state, ns, [m.rule(cluster.group, f"{state}s")]))
        held = m.obj(crd, "x", ns, finalizers=[f"{state}.example.net/hold"])
        cluster.apply([crd, held], manager=operator["metadata"]["name"])
        cluster.delete(held)
    for state in ("alive", "barred"):
        cluster.wait_ready(operators[state])
    cluster.wait_until(lambda: "CrashLoop" in str(cluster.pods(operators["down"])), "the crash")

    result = cli("why", "-n", ns, "-o", "json", expect=0)

    assert codes(result) == ["controller-alive", "controller-barred", "controller-down"]
    assert "CrashLoopBackOff" in result.stdout


def test_pods_claims_and_dead_webhooks_are_followed_to_their_root(cluster, cli):
    ns = cluster.namespace()
    spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    claim = m.obj("PersistentVolumeClaim", "data", ns, spec=spec)
    slow, user = (
        m.pod("slow", ns, claims=["data"], shutdown=30),
        m.deployment("db", ns, claims=["data"]),
    )
    held = m.secret("held", ns, finalizers=[f"{cluster.group}/hold"])
    dead = m.client_config(m.service("gone", ns))
    cluster.apply(
        [
            claim,
            slow,
            user,
            held,
            m.webhook_configuration(ns, dead, "", "secrets", "UPDATE", namespace=ns),
        ]
    )
    cluster.wait_ready(slow)
    cluster.wait_ready(user)
    for obj in (slow, claim, held):
        cluster.delete(obj)

    assert codes(cli("why", "pvc/data", "-n", ns, "-o", "json")) == ["grace-period", "in-use"]
    assert codes(cli("why", "secret/held", "-n", ns, "-o", "json")) == [
        "controller-absent",
        "dead-webhook",
    ]
    assert codes(cli("why", "deploy/db", "-n", ns, "-o", "json")) == ["present"]
    assert codes(cli("why", "deploy/none", "-n", ns, "-o", "json")) == ["absent"]


def test_what_a_forced_namespace_left_behind_is_found(cluster, cli):
    ns = cluster.namespace()
    left = cluster.apply(m.config_map("left", ns, finalizers=[f"{cluster.group}/hold"]))
    cluster.delete(m.namespace(ns))
    forced = m.namespace(ns) | {"spec": {"finalizers": []}}
    cluster.kubectl(
        "replace", "--raw", f"/api/v1/namespaces/{ns}/finalize", "-f", "-", stdin=json.dumps(forced)
    )
    cluster.wait_gone(m.namespace(ns))

    for arguments in ([f"ns/{ns}"], ["-n", ns], ["cm/left", "-n", ns]):
        assert f"kubectl create namespace {ns}" in cli("why", *arguments, expect=0).stdout

    cluster.apply(m.namespace(ns))
    cluster.remove_finalizer(cluster.get(left), f"{cluster.group}/hold")
