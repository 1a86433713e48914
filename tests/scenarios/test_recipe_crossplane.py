"""Crossplane, played by a stand-in: cloud resources outlive it."""

import pytest

from sandbox import manifests as m
from tests.stand_ins.crossplane import COMPOSITE, MANAGED, Crossplane
from tests.support.plans import plan


def provision(cluster):
    """A composite with a bucket and a ConfigMap, and a bucket that is only observed."""
    product, shop = Crossplane(cluster).install(), cluster.namespace("shop")
    store = cluster.apply(m.obj(product.composite_crd, "store", shop))
    composed = {"owners": [store], "labels": {"crossplane.io/composite": "store"}}
    photos = cluster.apply(m.obj(product.bucket_crd, "photos", shop, spec={}, **composed))
    watched = m.obj(product.bucket_crd, "watched", shop, spec={"managementPolicies": ["Observe"]})
    made = [m.secret("access", shop, owners=[photos]), m.config_map("site", shop, **composed)]
    cluster.apply([watched, made], manager="crossplane")
    cluster.wait_finalizer([photos, watched], MANAGED)
    cluster.wait_finalizer(store, COMPOSITE)
    manifest = cluster.manifest(product.manifest, product.composite_crd)
    return product, shop, made, ("-f", manifest, "--instances", "--timeout=40s", "--yes")


def test_cloud_resources_stay(cluster, cli):
    product, shop, made, target = provision(cluster)

    for part in ("provider/storage", "bucket/photos", "store/store", f"ns/{shop}"):
        refused = plan(cli, part, "-n", shop, expect=3)
        assert [chain[-1] for chain in refused.risks["managed-data"]] == ["Bucket/photos"]
        assert refused.chores == []
    plan(cli, "bucket/watched", "-n", shop)
    assert "managed-data" in cli("apply", *target, "--purge", expect=3).output
    assert not cluster.audit.writes()

    cli("apply", *target, expect=0)

    assert product.cloud == {"photos", "watched"}
    assert not cluster.existing(product.manifest, product.bucket_crd, product.runtime)
    assert [o["metadata"].get("ownerReferences") for o in cluster.existing(made)] == [None, None]


@pytest.mark.parametrize("route", [["--no-recipes"], ["--purge", "--allow=managed-data"]])
def test_the_generic_order_and_the_destroying_route_delete_them(cluster, cli, route):
    product, _, made, target = provision(cluster)

    cli("apply", *target, *route, expect=0)

    assert product.cloud == {"watched"}
    assert not cluster.existing(made)
