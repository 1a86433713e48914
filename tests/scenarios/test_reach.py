"""What goes, what stays, and what takes consent."""

import shlex

from sandbox import manifests as m
from tests.support.plans import plan


def test_another_teams_instance_refuses_the_plan_and_each_printed_way_out_works(cluster, cli):
    dams = cluster.dams()
    (sluice,) = dams.add_sluices(cluster.namespace("tenant"))
    manifest = dams.write_manifest()

    refused = cli("apply", "-f", manifest, "--yes", expect=3)

    assert cluster.audit.writes() == []
    ways_out = dict(
        line.strip().split(":")
        for line in refused.stdout.splitlines()
        if ": " in line and " --" in line
    )
    assert (
        "Sluice/sluice-0" in plan(cli, "-f", manifest, *shlex.split(ways_out["Delete it"])).removes
    )
    assert "Sluice/sluice-0" in plan(cli, "-f", manifest, "--instances", "--keep", "crds").removes
    leaving = plan(cli, "-f", manifest, *shlex.split(ways_out["Leave it"]))
    assert leaving.removes.isdisjoint(
        {"Sluice/sluice-0", f"CustomResourceDefinition/sluices.{dams.group}"}
    )
    assert cluster.get(sluice)


def test_a_surviving_owner_keeps_its_dependent_and_mutual_owners_go(cluster, cli):
    ns = cluster.namespace()
    doomed, survivor, hen = cluster.apply(
        [m.config_map(n, ns) for n in ("doomed", "survivor", "hen")]
    )
    shared = cluster.apply(m.config_map("shared", ns, owners=[doomed, survivor]))
    only = cluster.apply(m.secret("only", ns, owners=[doomed]))
    egg = cluster.apply(m.config_map("egg", ns, owners=[hen]))
    cluster.apply(m.config_map("hen", ns, owners=[egg]))

    result = cli("apply", "cm/doomed", "configmaps/hen", "-n", ns, "--yes", expect=0)

    assert f"owned by ConfigMap {ns}/survivor" in result.stdout
    assert cluster.existing(doomed, only, hen, egg) == []
    assert cluster.audit.deletes(shared) == cluster.audit.deletes(survivor) == []


def test_a_dependent_adopted_after_the_review_stays(cluster, cli):
    ns, hold = cluster.namespace(), f"{cluster.group}/hold"
    owner, adopter = cluster.apply(
        [m.config_map("owner", ns, finalizers=[hold]), m.config_map("adopter", ns)]
    )
    adopted, released = cluster.apply([m.secret(name, ns, owners=[owner]) for name in ("a", "r")])

    run = cli.start("apply", "cm/owner", "-n", ns, "--yes")
    run.wait_for_output("started")
    cluster.patch(adopted, {"metadata": {"ownerReferences": [m.owner_reference(adopter)]}})
    cluster.patch(released, {"metadata": {"ownerReferences": None}})
    cluster.remove_finalizer(cluster.get(owner), hold)
    run.wait(expect=0)

    assert len(cluster.existing(adopted, released)) == 2


def test_an_owner_that_someone_is_orphaning_is_never_deleted_again(cluster, cli):
    ns, hold = cluster.namespace(), f"{cluster.group}/hold"
    needs = {"config.kubernetes.io/depends-on": f"/namespaces/{ns}/ConfigMap/owner"}
    first = m.config_map("first", ns, finalizers=[hold], annotations=needs)
    first, owner = cluster.apply([first, m.config_map("owner", ns, finalizers=[hold])])
    dependent = cluster.apply(m.secret("dependent", ns, owners=[owner]))

    run = cli.start("apply", "cm/first", "cm/owner", "-n", ns, "--yes")
    run.wait_for_output("started")
    cluster.delete(owner, propagation="Orphan")
    cluster.remove_finalizer(cluster.get(first), hold)
    run.wait_for_output("started  2")
    cluster.wait_until(lambda: cluster.get(owner)["metadata"]["finalizers"] == [hold], "orphaning")
    cluster.remove_finalizer(cluster.get(owner), hold)
    run.wait(expect=0)

    assert cluster.get(dependent)
    assert not any(e.took_effect for e in cluster.audit.deletes(owner) if e.user == "tester")


def test_labels_select_every_kind_but_n_bounds_them_and_a_live_owner_wins(cluster, cli):
    here, there = cluster.namespace("here"), cluster.namespace("there")
    labels = {"team": cluster.prefix}
    owner = cluster.apply(m.config_map("owner", here))
    chosen = [m.secret("s", here, labels=labels), m.service("svc", here, labels=labels)]
    spared = [
        m.config_map("owned", here, labels=labels, owners=[owner]),
        m.config_map("far", there, labels=labels),
        m.role(cluster.name("wide"), [], labels=labels),
    ]
    cluster.apply([chosen, spared])
    selector = f"team={cluster.prefix}"

    assert {"ConfigMap/far", f"ClusterRole/{cluster.name('wide')}"} < plan(
        cli, "-l", selector, "-A"
    ).removes
    cli("apply", "-l", selector, "-n", here, "--yes", expect=0)

    assert cluster.existing(*chosen) == []
    assert len(cluster.existing(*spared)) == 3
    assert "selector" in cli("plan", "-l", "a in (", "-n", here, expect=2).stderr


def test_an_api_group_goes_with_consent_and_a_rerun_knows_its_kinds_are_gone(cluster, cli):
    ns = cluster.namespace()
    crds = [m.crd(cluster.group, "Valve"), m.crd(cluster.group, "Pump", namespaced=False)]
    neighbour = m.crd(f"sub.{cluster.group}", "Valve")
    cluster.apply([crds, neighbour, m.obj(crds[0], "v", ns), m.obj(crds[1], "p")])
    assert "could mean" in cli("plan", "valve/v", "-n", ns, expect=2).stderr
    command = ("apply", "--api-group", cluster.group, f"pumps.{cluster.group}/p", "--yes")

    cli(*command, expect=3)
    cli(*command, "--allow", "foreign-instances", expect=0)

    assert cluster.existing(*crds, neighbour) == [cluster.get(neighbour)]
    assert "Nothing to remove" in cli(*command, expect=0).stdout


def test_the_cluster_itself_is_never_deleted(cluster, cli):
    node = cluster.list("Node")[0]["metadata"]["name"]
    for name in ("ns/kube-system", f"node/{node}", "clusterrole/admin", "apiservice/v1.apps"):
        assert plan(cli, name, expect=3).removes == set()

    listed = [m.namespace("default"), m.service_account("default", "default")]
    result = plan(cli, "-f", cluster.manifest(listed))
    assert (result.removes, set(result.kept)) == (
        set(),
        {"Namespace/default", "ServiceAccount/default"},
    )


def test_keep_spares_the_object_its_namespace_and_its_owner_reference(cluster, cli):
    ns = cluster.namespace()
    owner, other = cluster.apply([m.config_map("owner", ns), m.secret("other", ns)])
    wanted, unwanted = cluster.apply(
        [m.secret(n, ns, owners=[owner]) for n in ("wanted", "unwanted")]
    )

    slip = cli("apply", f"ns/{ns}", "--keep", "secret/wantd", "--yes", expect=3)
    assert "matches nothing" in slip.stdout
    cli("apply", f"ns/{ns}", "--keep", "secret/wanted", "--yes", expect=0)

    assert cluster.existing(owner, other, unwanted) == []
    assert "ownerReferences" not in cluster.get(wanted)["metadata"]
    assert cluster.audit.deletes(m.namespace(ns)) == []


def test_keep_markers_hold_until_purge(cluster, cli):
    ns = cluster.namespace()
    marked = m.secret("ledger", ns, annotations={"helm.sh/resource-policy": "keep"})
    store = m.workload("StatefulSet", "db", ns, 0)
    spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    store["spec"]["volumeClaimTemplates"] = [{"metadata": {"name": "data"}, "spec": spec}]
    claims = [m.obj("PersistentVolumeClaim", n, ns, spec=spec) for n in ("data-db-0", "data-db-x")]
    account = m.service_account("app", ns)
    binding = m.binding(cluster.name("view"), "view", account)
    cluster.apply([marked, store, claims, account, binding])
    manifest = cluster.manifest(marked, store, account)

    plain = plan(cli, "-f", manifest)
    assert plain.kept == {"Secret/ledger": "marked helm.sh/resource-policy: keep"}
    assert plan(cli, "-f", manifest, "--purge").removes - plain.removes == {
        "Secret/ledger",
        "PersistentVolumeClaim/data-db-0",
        f"ClusterRoleBinding/{cluster.name('view')}",
    }
    # Exit 0 would claim that the namespace is gone.
    assert "--purge" in cli("apply", f"ns/{ns}", "--yes", expect=3).stdout


def test_a_name_that_matches_nothing_says_where_it_is_and_a_misspelt_kind_is_an_error(cluster, cli):
    ns = cluster.namespace()
    name = cluster.name("settings")
    cluster.apply(m.config_map(name, ns))

    result = cli("apply", f"cm/{name}", "-n", "default", "--yes", expect=0)

    assert f"in namespace {ns}" in " ".join(result.stdout.split())
    assert "deploy" in cli("apply", "deplyo/web", "--yes", expect=2).stderr
    cli("plan", f"cm/{name}", "-n", "default", "-n", ns, "--exit-code", expect=4)
    cli("plan", f"cm/{name}", "-n", "default", "--exit-code", expect=0)
    miswritten = m.config_map(name, ns) | {"kind": "configmap"}
    assert plan(cli, "-f", cluster.manifest(miswritten)).removes == {f"ConfigMap/{name}"}
