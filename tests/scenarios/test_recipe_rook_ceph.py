"""Rook, played by a stand-in: Ceph's data stays, and disks are wiped only with consent."""

from sandbox import manifests as m
from sandbox.objects import finalizers_of, has_condition
from tests.stand_ins.rook_ceph import Rook
from tests.support.plans import plan

RUN = ("--yes", "--timeout=60s")


def test_refuses_while_in_use_then_leaves_the_data(cluster, cli):
    rook = Rook(cluster).install()
    target = ("-f", cluster.manifest(rook.manifest))
    spec = {
        "accessModes": ["ReadWriteOnce"],
        "capacity": {"storage": "1Gi"},
        "csi": {"driver": f"{rook.namespace}.rbd.csi.ceph.com", "volumeHandle": "ledger"},
    }
    volume = cluster.apply(m.obj("PersistentVolume", "ledger", spec=spec))

    assert plan(cli, *target, expect=3).risks == {"in-use": [["PersistentVolume/ledger"]]}
    cluster.delete(volume)
    cluster.wait_gone(volume)
    for part in ("cephblockpool/replicapool", "crd/cephblockpools.ceph.rook.io"):
        refused = plan(cli, part, "-n", rook.namespace, expect=3)
        assert [c[-1] for c in refused.risks["managed-data"]] == ["CephBlockPool/replicapool"]
        assert refused.chores == []

    shop = cluster.namespace("shop")
    rook.claim_bucket("photos", shop)
    unlabelled = rook.claim_bucket("scratch", shop)
    for obj in (unlabelled, m.secret("scratch", shop)):
        cluster.patch(obj, {"metadata": {"labels": None}})
    target = ("-f", cluster.manifest(rook.manifest), "--instances")
    assert "managed-data" in plan(cli, "objectbucketclaim/photos", "-n", shop, expect=3).risks
    unknown = plan(cli, *target, expect=3).risks["managed-data"]
    assert {chain[0] for chain in unknown} == {"ObjectBucketClaim/scratch"}

    cli("apply", *target, "--allow=managed-data", *RUN, expect=0)

    assert (rook.pools, rook.buckets) == ({"replicapool"}, {"photos"})
    assert not cluster.existing(rook.manifest, rook.wipe)
    keys = cluster.get(rook.keys)
    assert not finalizers_of(keys)
    assert not keys["metadata"].get("ownerReferences")


def test_the_generic_order_deletes_the_pools(cluster, cli):
    rook = Rook(cluster).install()

    cli("apply", "-f", cluster.manifest(rook.manifest), "--no-recipes", *RUN, expect=0)

    assert not rook.pools
    assert not cluster.get(rook.keys)


def test_purge_confirms_the_wipe_and_keeps_the_operator_until_it_is_done(cluster, cli):
    rook = Rook(cluster).install()
    claim = rook.claim_bucket("photos", cluster.namespace("shop"))
    target = (
        "--recipe",
        "rook-ceph",
        "--purge",
        "crd/objectbucketclaims.objectbucket.io",
        "--instances",
    )
    cli("apply", *target, *RUN, expect=3)
    assert not cluster.audit.writes()

    cli("apply", *target, "--allow=managed-data", *RUN, expect=0)

    assert not (rook.pools or rook.buckets)
    cluster.audit.assert_order(claim, rook.pool)
    assert has_condition(cluster.get(rook.wipe), "Complete")
    done = next(
        e for e in cluster.audit.history(rook.wipe) if e.response["status"].get("succeeded")
    )
    for needed in (rook.operator, rook.wipe_account, *rook.crds):
        assert done.received < cluster.audit.delete_requested(needed).received
