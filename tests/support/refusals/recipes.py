"""A product with a recipe, which objects in each way that a recipe can."""

import json

from sandbox import manifests as m
from tests.support.charts import Release
from tests.support.operators import operator
from tests.support.recipes import scale_to_nothing
from tests.support.refusals.world import World
from tests.support.users import blind_to


class _Mill:
    """A running controller, and the Wheel that it holds."""

    def __init__(self, cluster):
        self._cluster = cluster
        self.home = home = cluster.namespace("mill")
        crd, finalizer = m.crd(cluster.group, "Wheel"), f"{cluster.group}/drain"
        self.parts, self.workload = operator(home, [m.rule(cluster.group, "wheels")], "mill")
        self.wheel = m.obj(crd, "wheel", home)
        cluster.apply([crd, self.parts, self.wheel])
        cluster.controller(self.workload).finalize(crd, finalizer).start()
        cluster.wait_finalizer(self.wheel, finalizer)
        self.wheels = {"kind": f"Wheel.{cluster.group}"}
        self.controller = {"kind": "Deployment", "name": "mill", "namespace": home}
        self.product = [self.wheel, *self.parts]

    def recipe(self, match=None, **route):
        named = [{"kind": p["kind"]} | p["metadata"] for p in self.parts]
        recipe = {"format": 1, "name": "mill", "summary": "A mill", "preserve": route}
        recipe |= {"match": match or [self.controller], "select": [self.wheels, *named]}
        path = self._cluster.sandbox.directory / f"{self._cluster.prefix}-mill.json"
        path.write_text(json.dumps(recipe))
        return "--recipe", path

    def world(self, risk, args, **options):
        return World(risk, args, self.wheel, needs=self.parts, goes=self.product, **options)

    def step(self, do, **fields):
        return {"do": do, "why": f"to {do}", **fields}


_KEEPING_THE_WHEEL = ["stranded", "in-use"]


def clause_that_refuses(cluster):
    mill = _Mill(cluster)
    barge = cluster.apply(m.config_map("barge", mill.home))
    barges = [{"kind": "ConfigMap", "name": "barge", "namespace": mill.home}]
    args = mill.recipe(refuse=[{"why": "it is moored.", "objects": barges, "risk": "in-use"}])
    return World("in-use", args, barge, needs=mill.product, goes=mill.product)


def clause_that_destroys(cluster):
    mill = _Mill(cluster)
    args = mill.recipe(destroys=[{"why": "it drains the pond.", "objects": [mill.wheels]}])
    return mill.world("managed-data", args, may_raise=_KEEPING_THE_WHEEL)


def stop_with_a_finalizer_left(cluster):
    mill = _Mill(cluster)
    args = mill.recipe(steps=[mill.step("stop", objects=[mill.controller])])
    world = mill.world("managed-data", args, may_raise=_KEEPING_THE_WHEEL)
    world.then["--keep"] = lambda: cluster.get(mill.workload)["spec"]["replicas"] == 1
    return world


def delete_with_a_dead_controller(cluster):
    mill = _Mill(cluster)
    scale_to_nothing(cluster, mill.workload)
    args = mill.recipe(
        steps=[mill.step("delete", objects=[mill.wheels], servedBy=[mill.controller])]
    )
    return mill.world("dead-controller", (*args, "--stale-after=0.5s"))


def clause_on_what_is_hidden(cluster):
    mill = _Mill(cluster)
    args = mill.recipe(keep=[{"why": "the only copy", "objects": [{"kind": "LimitRange"}]}])
    return mill.world(
        "unseen", args, kubeconfig=cluster.kubeconfig(blind_to(cluster, "limitranges"))
    )


def part_under_another_name(cluster):
    mill, ns = _Mill(cluster), cluster.namespace("annex")
    annex = m.deployment("annex", ns, 0, labels={"part-of": cluster.prefix})
    release = Release(cluster, "annex", ns).install([annex])
    cluster.wait_until(lambda: cluster.list("ReplicaSet", ns), "its ReplicaSet")
    parts = [annex, release.record(), *cluster.list("ReplicaSet", ns)]
    labelled = {"kind": "Deployment", "labels": {"part-of": cluster.prefix}}
    return World(
        "recipe",
        mill.recipe(match=[mill.controller, labelled]),
        annex,
        goes=mill.product,
        adds={"--release": {f"{p['kind']}/{p['metadata']['name']}" for p in parts}},
        then={"--release": lambda: not cluster.existing(parts)},
    )


WORLDS = [
    clause_that_refuses,
    clause_that_destroys,
    stop_with_a_finalizer_left,
    delete_with_a_dead_controller,
    clause_on_what_is_hidden,
    part_under_another_name,
]
