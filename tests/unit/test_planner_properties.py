"""Seeded random clusters, each judged against an oracle that shares no code with the planner."""

import random
from functools import partial

import pytest

from teardown.analysis.graphs import components
from teardown.model import kinds
from teardown.model.actions import Mode, Remove
from teardown.model.risks import RISKS
from tests.support.snapshots import (
    DAM,
    SLUICE,
    Precedence,
    crd,
    deployment,
    obj,
    owner,
    plan_for,
    rbac,
    review_for,
    settle,
)

SEEDS = range(150)
KEEP = {"helm.sh/resource-policy": "keep"}


class World:
    """`needs` holds the pairs (X, Y) for which X needs Y."""

    def __init__(self, seed, *, tangled):
        self.random = chance = random.Random(seed)
        homes = [obj(kinds.NAMESPACE, f"ns{n}") for n in range(3)]
        self.objects = [*homes, crd(DAM), crd(SLUICE)]
        self.needs = []
        self.dams = [
            obj(DAM, f"dam{n}", finalizers=["x.io/d"]) for n in range(chance.randint(0, 2))
        ]
        self.sluices = [
            obj(SLUICE, self.path(f"sluice{n}"), finalizers=["x.io/s"])
            for n in range(chance.randint(0, 9))
        ]
        self.objects += self.dams + self.sluices
        for n in range(chance.randint(1, 9)):
            self.add_workload(f"app{n}")
        for n in range(chance.randint(0, 12)):
            self.add_dependent(f"data{n}")
        if tangled:
            self.tangle()
        for held in self.objects:
            self.needs += ((held, holder) for holder in self.objects if holds(holder, held))
        self.picks = chance.sample(self.objects, chance.randint(1, len(self.objects) // 2))

    def path(self, name):
        return f"ns{self.random.randrange(3)}/{name}"

    def add_workload(self, name):
        path = self.path(name)
        served = self.random.choice(["dams", "sluices", "nothing"])
        made = served == "sluices" and self.dams and self.random.random() < 0.5
        owners = [self.random.choice(self.dams)] if made else []
        parts = [*rbac(path, [served]), obj(kinds.SECRET, path)]
        family = deployment(path, name, [name], owners=owners)
        self.objects += parts + family
        self.needs += ((family[-1], part) for part in parts)
        instances = {"dams": self.dams, "sluices": self.sluices}.get(served, [])
        self.needs += ((instance, family[0]) for instance in instances)

    def add_dependent(self, name):
        path = self.path(name)
        near = ("", path.partition("/")[0])
        kinds_of_owner = (DAM, SLUICE, kinds.CONFIG_MAP, kinds.DEPLOYMENT)
        able = [o for o in self.objects if o.ref.namespace in near and o.ref.gk in kinds_of_owner]
        owners = self.random.sample(able, min(len(able), self.random.randint(0, 2)))
        self.objects.append(obj(kinds.CONFIG_MAP, path, owners=owners))

    def tangle(self):
        """Adds owner references, cycles among them, and keep markers anywhere."""
        for _ in range(self.random.randint(1, 12)):
            dependent = self.random.choice(self.objects)
            near = [o for o in self.objects if o.ref.namespace in ("", dependent.ref.namespace)]
            dependent.owners += (owner(self.random.choice(near)),)
        self.marked = self.random.sample(self.objects, self.random.randint(0, 2))
        for marked in self.marked:
            marked.annotations = KEEP

    def reach(self):
        """What the cluster itself would delete, given the picks."""
        going = {pick.uid for pick in self.picks}
        for _ in self.objects:
            holders = [o for o in self.objects if o.uid in going]
            going |= {
                o.uid
                for o in self.objects
                if (o.owners and all(up.uid in going for up in o.owners))
                or any(holds(holder, o) for holder in holders)
            }
        return {o.ref for o in self.objects if o.uid in going}


def holds(holder, held):
    if holder.ref.gk == kinds.CRD:
        return holder.ref.name == f"{held.ref.kind.lower()}s.{held.ref.group}"
    return holder.ref.gk == kinds.NAMESPACE and holder.ref.name == held.ref.namespace


@pytest.mark.parametrize("seed", SEEDS)
def test_the_plan_is_exactly_the_reach_and_respects_every_need(seed):
    world = World(seed, tangled=False)

    plan = plan_for(world.objects, world.picks)

    removed = [item.ref for item in plan.items()]
    assert sorted(removed) == sorted(world.reach())
    order, by_uid = Precedence(plan), {o.uid: o for o in world.objects}
    for first, then in world.needs:
        if first.ref in order.step_of and then.ref in order.step_of:
            assert order.holds(first, then), (first.ref, then.ref)
            # The collector would take `then` as soon as its owner went.
            for above in (by_uid[up.uid] for up in then.owners):
                assert above.ref not in order.step_of or order.holds(first, above)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_tangled_cluster_loses_nothing_that_stays_and_plans_alike_in_any_order(seed):
    world = World(seed, tangled=True)

    plan = plan_for(world.objects, world.picks)

    removed = {item.ref: item for item in plan.items()}
    assert len(removed) == len(list(plan.items()))
    assert all(after.step < step.id for step in plan.steps for after in step.after)
    cut = {i.ref for step in plan.steps for i in getattr(step.action, "detach", ())}
    uids = {item.uid for item in removed.values()}
    gone = [o for o in world.objects if o.ref in removed]
    for staying in (o for o in world.objects if o.ref not in removed):
        assert not any(holds(holder, staying) for holder in gone), staying.ref
        collected = staying.owners and all(up.uid in uids for up in staying.owners)
        assert not collected or staying.ref in cut, staying.ref
    picked = {pick.ref for pick in world.picks}
    for going in gone:
        inherited = going.owners and going.ref.gk in (kinds.POD, kinds.REPLICA_SET)
        assert inherited or going not in world.marked
        if going.ref not in picked and not any(holds(holder, going) for holder in gone):
            assert going.owners and all(up.uid in uids for up in going.owners), going.ref

    for _ in range(2):
        world.random.shuffle(world.objects)
        world.random.shuffle(world.picks)
        assert plan_for(world.objects, world.picks) == plan


@pytest.mark.parametrize("seed", range(30))
def test_components_are_the_sets_of_nodes_that_reach_each_other(seed):
    chance = random.Random(seed)
    edges = {node: chance.sample(range(12), chance.randint(0, 2)) for node in range(12)}
    reaches = {node: {node, *edges[node]} for node in edges}
    for _ in edges:
        reaches = {node: set().union(*map(reaches.get, seen)) for node, seen in reaches.items()}

    seen = set()
    for component in components(edges):
        node = component[0]
        assert set(component) == {other for other in reaches[node] if node in reaches[other]}
        seen.update(component)
        assert reaches[node] <= seen
    assert seen == set(edges)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("tangled", [False, True])
def test_the_judge_objects_to_no_step_of_an_unchanged_cluster(seed, tangled):
    world = World(seed, tangled=tangled)
    review = review_for(world.objects, world.picks, allow=tuple(RISKS))
    remaining = world.objects

    for step in () if review.plan.refusals else review.plan.steps:
        if isinstance(step.action, Remove) and step.action.mode == Mode.DELETE:
            assert settle(remaining, partial(review.before, [step.action])).objections == []
        cut = {item.ref for item in getattr(step.action, "detach", ())}
        for loose in (o for o in remaining if o.ref in cut):
            loose.owners = tuple(up for up in loose.owners if up.uid not in review.consent.uids)
        gone = {item.ref for item in step.removes}
        remaining = [o for o in remaining if o.ref not in gone]
