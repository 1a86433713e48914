"""The cluster changes between the review and a delete that takes others along."""

import time
from contextlib import contextmanager

from sandbox import manifests as m
from tests.support.faults import relayed
from tests.support.operators import MANAGE, operator
from tests.support.volumes import bound_claim

KEEP = {"helm.sh/resource-policy": "keep"}


@contextmanager
def paused(cluster, cli, ns, before, *args, **options):
    """Gives a run that has been reviewed, and holds `before` back until the block ends."""
    hold, group = f"{cluster.group}/hold", before["apiVersion"].rpartition("/")[0]
    address = f"{group}/namespaces/{ns}/{before['kind']}/{before['metadata']['name']}"
    needs = {"config.kubernetes.io/depends-on": address}
    first = cluster.apply(m.config_map("first", ns, finalizers=[hold], annotations=needs))
    run = cli.start("apply", "cm/first", "-n", ns, *args, "--yes", **options)
    run.wait_for_output("started")
    yield run
    cluster.remove_finalizer(cluster.get(first), hold)


def test_an_operand_stops_for_dependents_that_the_review_does_not_cover(cluster, cli):
    ns, crd = cluster.namespace(), m.crd(cluster.group, "Database")
    _, owner, old = cluster.apply([crd, m.obj(crd, "db", ns), m.secret("old", ns)])
    early = cluster.apply(m.secret("early", ns, owners=[owner]))
    adoption = {"metadata": {"ownerReferences": [m.owner_reference(owner)]}}
    target = (f"databases.{cluster.group}/db", "--keep", "services")

    with paused(cluster, cli, ns, owner, *target) as run:
        cluster.apply(m.service("late", ns, owners=[owner]))
        cluster.patch(early, {"metadata": {"annotations": KEEP}})
        cluster.patch(old, adoption)
        cluster.patch(cluster.get(bound_claim(cluster, ns, "data", "Delete")), adoption)
    said = " ".join(run.wait(expect=1).stderr.split())

    assert f"Service {ns}/late along (--keep services)" in said
    assert f"Secret {ns}/early along (marked" in said
    assert f"Secret {ns}/old along (adopted" in said
    assert f"PersistentVolumeClaim {ns}/data along" in said
    assert cluster.audit.deletes(owner) == []


def test_a_workload_that_an_operand_made_late_is_awaited(cluster, cli):
    ns, crd = cluster.namespace(), m.crd(cluster.group, "Database")
    _, owner = cluster.apply([crd, m.obj(crd, "db", ns)])

    with paused(cluster, cli, ns, owner, f"databases.{cluster.group}/db") as run:
        late = cluster.apply(m.deployment("db", ns, shutdown=1, owners=[owner]))
        cluster.wait_ready(late)
    run.wait(expect=0)

    assert not cluster.get(late) and cluster.pods(late) == []


def test_a_late_rollouts_pods_keep_their_rbac_when_the_collector_is_quicker(cluster, cli):
    ns = cluster.namespace()
    parts, web = operator(ns, [m.rule("", "configmaps")], "web")
    cluster.apply(parts)
    (old,) = cluster.wait_ready(web)

    with relayed(cluster, lambda _: time.sleep(0.1)) as (slow, _):
        with paused(cluster, cli, ns, web, "-f", cluster.manifest(parts), kubeconfig=slow) as run:
            cluster.apply(m.deployment("web", ns, account="web", shutdown=1.5))
            cluster.wait_gone(old)
            pods = cluster.pods(web)
        run.wait(expect=0)

    cluster.audit.assert_order(pods, parts[:-1])


def test_a_keep_marked_object_that_the_controller_makes_late_holds_its_namespace(cluster, cli):
    ns = cluster.namespace()
    parts, workload = operator(ns, [m.rule("", "secrets", MANAGE)], "vault")
    cluster.apply(parts, manager="kubectl")

    with paused(cluster, cli, ns, workload, "-f", cluster.manifest(m.namespace(ns), parts)) as run:
        cluster.apply(m.secret("final-backup", ns, annotations=KEEP), manager="vault")

    assert "final-backup" in run.wait(expect=1).stderr
    assert cluster.audit.deletes(m.namespace(ns)) == []


def test_a_pod_of_a_replica_set_that_was_made_again_does_not_stop_its_namespace(cluster, cli):
    ns = cluster.namespace()
    web = cluster.apply(m.deployment("web", ns))
    cluster.wait_ready(web)
    (replicas,) = cluster.list("ReplicaSet", ns)
    namesake = m.owner_reference(replicas) | {"uid": "0b0b0b0b-0000-4000-8000-000000000000"}

    with paused(cluster, cli, ns, web, f"ns/{ns}") as run:
        cluster.apply(m.pod("straggler", ns, shutdown=2, owners=[namesake]))

    run.wait(expect=0)


def test_keeping_a_workloads_claim_does_not_orphan_its_pods(cluster, cli):
    ns = cluster.namespace()
    db = cluster.apply(m.workload("StatefulSet", "db", ns))
    claim = cluster.get(bound_claim(cluster, ns, "data", "Delete"))
    cluster.patch(claim, {"metadata": {"ownerReferences": [m.owner_reference(db)]}})

    with paused(cluster, cli, ns, db, "sts/db", "--keep", "pvc", "--settle", "0s") as run:
        cluster.wait_ready(cluster.apply(m.workload("StatefulSet", "db", ns, 2)))
    run.wait(expect=0)

    assert cluster.pods(db) == [] and cluster.audit.deletes(claim) == []


def test_an_owned_object_or_an_account_that_is_restored_is_noticed(cluster, cli):
    ns = cluster.namespace()
    owner = cluster.apply(m.config_map("owner", ns))

    for obj in (m.secret("x", ns, {"a": "b"}, owners=[owner]), m.service_account("x", ns)):
        cluster.create(obj)
        run = cli.start("apply", f"{obj['kind']}/x", "-n", ns, "--yes")
        cluster.wait_gone(obj)
        cluster.create(obj)

        assert "came back" in run.wait(expect=1).stderr


def test_a_saved_plan_spares_the_namesake_of_a_mounted_secret(cluster, cli, tmp_path):
    ns, saved = cluster.namespace(), tmp_path / "saved.plan"
    key, web = m.secret("key", ns, {"a": "old"}), m.deployment("web", ns, secrets=["key"])
    cluster.apply([key, web], manager="kubectl")
    cli("plan", "-f", cluster.manifest(key, web), "--out", saved, expect=0)
    cluster.delete(key)
    cluster.apply(m.secret("key", ns, {"a": "new"}), manager="OpenAPI-Generator")

    assert "namesake" in cli("apply", saved, "--yes", expect=3).stdout
