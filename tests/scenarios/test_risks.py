"""Reaching beyond the target takes named consent."""

from sandbox import manifests as m
from tests.support.plans import plan
from tests.support.volumes import bound_claim


def test_a_refusal_lists_every_risk_with_its_chain_and_flags(cluster, cli):
    home, away = cluster.namespace("home"), cluster.namespace("away")
    crd = m.crd(cluster.group, "Vault")
    _, vault = cluster.apply([crd, m.obj(crd, "theirs", away)])
    cluster.apply(
        [m.secret("key", away, owners=[vault]), m.deployment("shop", away, secrets=["key"])]
    )
    cluster.apply(m.config_map("squatter", home))
    claims = [
        bound_claim(cluster, home, "lost", "Delete"),
        bound_claim(cluster, home, "safe", "Retain"),
    ]
    target = ("-f", cluster.manifest(m.namespace(home), crd, claims))

    found = plan(cli, *target, expect=3)
    text = cli("apply", *target, "--yes", expect=3).stdout

    definition = f"CustomResourceDefinition/vaults.{cluster.group}"
    assert found.risks == {
        "foreign-instances": [[definition, "Vault/theirs"]],
        "foreign-contents": [[f"Namespace/{home}", "ConfigMap/squatter"]],
        "in-use": [[definition, "Vault/theirs", "Secret/key", "Deployment/shop"]],
        "volume-data": [["PersistentVolumeClaim/lost", f"PersistentVolume/{cluster.name('lost')}"]],
    }
    flags = "--allow foreign-contents,foreign-instances,in-use,volume-data"
    assert flags in text
    assert cluster.audit.writes() == []
    plan(cli, *target, *flags.split())


def test_an_ordinary_operator_needs_no_flag_even_when_run_again_halfway(cluster, cli):
    ns = cluster.name("op")
    rules = [
        m.rule("", "secrets configmaps", "create get update patch"),
        m.rule("coordination.k8s.io", "leases", "*"),
    ]
    rbac = m.rbac("op", ns, rules, cluster_wide=False)
    operator = m.deployment("op", ns, account="op", secrets=["issued-cert"], shutdown=2)
    installed = [m.namespace(ns), rbac, operator, m.service("op", ns)]
    made = [m.secret("self-signed-ca", ns), m.config_map("state", ns)]
    controller = cluster.controller(operator).hold_lease("op-leader")
    controller.every(0.2, lambda client: [client.get(o) or client.apply(o) for o in made]).start()
    cluster.apply(installed)
    cluster.apply(m.secret("issued-cert", ns), manager="certificate-issuer")
    cluster.wait_until(lambda: len(cluster.existing(*made)) == 2, "what the operator makes")
    command = ("apply", "-f", cluster.manifest(installed), "--yes")

    run = cli.start(*command)
    cluster.wait_gone(operator)
    run.kill()
    cli(*command, expect=0)

    assert cluster.get(m.namespace(ns)) is None


def test_something_put_in_a_namespace_after_the_review_stops_it(cluster, cli):
    ns, hold = cluster.namespace(), f"{cluster.group}/hold"
    first = cluster.apply(m.config_map("first", ns, finalizers=[hold]))

    run = cli.start("apply", f"ns/{ns}", "--yes")
    run.wait_for_output("started")
    late = cluster.apply(m.secret("late", ns))
    cluster.remove_finalizer(cluster.get(first), hold)

    assert f"{ns}/late" in run.wait(expect=1).stderr
    assert cluster.audit.deletes(late) == cluster.audit.deletes(m.namespace(ns)) == []


def test_contents_that_cannot_be_listed_are_not_taken_for_empty(cluster, cli):
    ns, user = cluster.namespace(), cluster.name("ops")
    role = m.role(cluster.name("ns"), [m.rule("", "namespaces configmaps", "get list delete")])
    cluster.apply([role, m.binding(cluster.name("ns"), role, user), m.secret("hidden", ns)])

    result = cli("apply", f"ns/{ns}", "--yes", kubeconfig=cluster.kubeconfig(user), expect=3)

    assert "--allow unseen" in result.stdout and "forbidden" in result.stdout
    assert cluster.audit.writes(user) == []


def test_a_cluster_scoped_object_with_a_namespaced_owner_goes_too(cluster, cli):
    ns = cluster.namespace()
    operator = cluster.apply(m.deployment("op", ns))
    stray = cluster.apply(m.role(cluster.name("made"), [], owners=[operator]), manager="op")

    cli("apply", "deploy/op", "-n", ns, "--yes", expect=0)

    assert cluster.audit.gone(stray).user == "tester"


def test_a_claim_that_may_only_be_listed_is_still_judged_and_a_static_volume_goes(cluster, cli):
    ns, user = cluster.namespace(), cluster.name("janitor")
    claim = bound_claim(cluster, ns, "data", "Delete")
    volume = m.obj("PersistentVolume", claim["spec"]["volumeName"])
    role = m.role(user, [m.rule("*", "*", "list watch delete")])
    cluster.apply([role, m.binding(user, role, user)])

    refusal = cli("plan", f"ns/{ns}", kubeconfig=cluster.kubeconfig(user), expect=3)
    cli("apply", "-f", cluster.manifest(claim, volume), "--allow", "volume-data", "-y", expect=0)

    assert "--allow volume-data" in refusal.stdout
    cluster.audit.assert_order(claim, volume)
