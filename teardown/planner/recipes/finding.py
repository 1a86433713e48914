"""Evaluates a recipe's selectors against a scene."""

from collections.abc import Iterable

from teardown.model.objects import Obj
from teardown.model.recipe import Clause
from teardown.model.refs import Ref
from teardown.model.selectors import Selector
from teardown.planner.reach import by_ref
from teardown.planner.scene import Scene


def find(scene: Scene, selectors: Iterable[Selector], default: str) -> list[Obj]:
    snapshot = scene.snapshot
    found: dict[Ref, Obj] = {}
    for selector in selectors:
        among = selector.among or default
        if among == "plan":
            planned = scene.reach.of(*(kind.gk for kind in selector.kinds(snapshot.catalog)))
            objects = selector.filter(snapshot, planned)
        else:
            objects = selector.find(snapshot)
        found |= {o.ref: o for o in objects if among != "staying" or o.ref not in scene.reach}
    return by_ref(found.values())


def applies(scene: Scene, clause: Clause) -> bool:
    if clause.when and not find(scene, clause.when, "plan"):
        return False
    return not find(scene, clause.unless, "plan")
