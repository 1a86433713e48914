"""Real products' install manifests, installed and removed.

None of their code runs, so their webhooks and APIServices are dead while their Pods are ready.
"""

import json
from pathlib import Path

import pytest
import yaml
from msgspec import convert
from msgspec.structs import astuple, replace

from sandbox import Sandbox
from sandbox import manifests as m
from sandbox.inventory import inventory
from sandbox.objects import Key, key_of
from teardown.model.actions import seal_nothing
from teardown.model.plan import Plan
from teardown.views.review import review
from teardown.views.text import unstyled

MANIFESTS = Path(__file__).resolve().parents[3] / "shared" / "manifests"
INTERCEPTORS = {"ValidatingWebhookConfiguration", "MutatingWebhookConfiguration", "APIService"}
SCREEN = 24

# A dead APIService stalls every namespace, so a product that has one is removed by itself.
BATCHES = [
    ["argo-cd", "cert-manager", "config-policy-controller", "metallb"],
    ["multiarch-tuning-operator", "olm-v0", "olm-v1", "rook"],
    ["hnc"],
    ["metrics-server"],
]
FLAGS = {
    "cert-manager": ["--purge"],  # Its CRDs are marked to be kept.
}

pytestmark = pytest.mark.skipif(not MANIFESTS.is_dir(), reason=f"{MANIFESTS} is absent")


@pytest.fixture(scope="module")
def sandbox():
    """Dead converters stall the collector, which other tests count on."""
    with Sandbox() as own:
        yield own


@pytest.fixture(scope="module")
def baseline(sandbox):
    return inventory(sandbox.admin)


def load(product):
    files = sorted((MANIFESTS / product).glob("*.yaml"))
    documents = (yaml.load_all(path.read_text(), yaml.CSafeLoader) for path in files)
    return [obj for objs in documents for obj in objs if obj]


def install(cluster, objs):
    """Returns once the cluster has made all that it makes for these objects."""
    for live in cluster.apply(objs):
        if live["kind"] in ("Deployment", "StatefulSet", "DaemonSet"):
            cluster.wait_ready(live)


def add_bystanders(cluster, products):
    """Objects in the places that products share, one of them named as the product's own is."""
    namespace = cluster.namespace("tenant")
    app = m.deployment("controller", namespace, account="controller")
    others = [
        *m.rbac("controller", namespace, [m.rule("", "secrets configmaps")]),
        m.config_map(cluster.name("settings"), "kube-system"),
        m.secret(cluster.name("key"), "default"),
    ]
    if "olm-v1" in products:  # It has instances of another product's kinds.
        kinds = ("Namespace", "CustomResourceDefinition")
        others += [obj for obj in load("cert-manager") if obj["kind"] in kinds]
    install(cluster, [app, *others])


def planned(result):
    events = map(json.loads, result.stdout.splitlines())
    document = next(event for event in events if event["event"] == "planned")["plan"]
    return convert(document, Plan, dec_hook=seal_nothing)


def test_every_product_is_in_a_batch():
    products = sorted(path.name for path in MANIFESTS.iterdir() if path.is_dir())
    assert products == sorted(product for batch in BATCHES for product in batch)


@pytest.mark.parametrize("products", BATCHES, ids="+".join)
def test_removal_restores_the_cluster(cluster, cli, products):
    add_bystanders(cluster, products)
    before = cluster.inventory()
    manifests = {product: load(product) for product in products}
    for objs in manifests.values():
        install(cluster, [obj for obj in objs if obj["kind"] not in INTERCEPTORS])
    cluster.apply([o for objs in manifests.values() for o in objs if o["kind"] in INTERCEPTORS])
    installed = cluster.inventory().keys() - before.keys()

    runs = [
        cli.start(
            *("apply", "-f", MANIFESTS / product, "--yes", "-o", "json", "--timeout", "60s"),
            *FLAGS.get(product, ()),
        )
        for product in products
    ]
    results = [run.wait(expect=0) for run in runs]

    assert cluster.inventory() == before
    # The products go at the same time, so the comparison alone would let one take another's.
    for product, result in zip(products, results, strict=True):
        plan = planned(result)
        removed = {Key(*astuple(item.ref)) for item in plan.items()}
        named = {key_of(obj) for obj in manifests[product]}
        others = {key_of(obj) for objs in manifests.values() for obj in objs} - named
        assert named <= removed & installed
        assert removed.isdisjoint(others)
        narrow = list(review(replace(plan, targets=(product,)), 80))
        assert len(narrow) <= SCREEN, "\n".join(map(unstyled, narrow))
        assert all(len(unstyled(line)) <= 80 for line in narrow)
