"""Evaluates a recipe's selectors against a scene."""

from collections.abc import Iterable

from teardown.analysis.cascade import held_by
from teardown.model import kinds
from teardown.model.objects import Obj, by_ref
from teardown.model.recipe import Clause, DeleteStep
from teardown.model.refs import Ref
from teardown.model.selectors import Selector
from teardown.planner.context import Scene


def find(scene: Scene, selectors: Iterable[Selector], default: str) -> list[Obj]:
    snapshot = scene.snapshot
    found: dict[Ref, Obj] = {}
    for selector in selectors:
        among = selector.among or default
        if among == "plan":
            objects = selector.filter(snapshot, _planned(scene, selector))
        else:
            objects = selector.find(snapshot)
        found |= {o.ref: o for o in objects if among != "staying" or o.ref not in scene.reach}
    return by_ref(found.values())


def gaps(scene: Scene, selectors: Iterable[Selector], default: str) -> set[str]:
    """What `find` could not see, and why."""
    found: set[str] = set()
    for selector in selectors:
        if (selector.among or default) == "plan":
            found |= selector.unread(scene.snapshot, _planned(scene, selector))
        else:
            found |= selector.gaps(scene.snapshot)
    return found


def _planned(scene: Scene, selector: Selector) -> list[Obj]:
    return scene.reach.of(*(kind.gk for kind in selector.kinds(scene.snapshot.catalog)))


def taken_along(scene: Scene, step: DeleteStep) -> list[Obj]:
    """The instances that a step leaves to their CRDs."""
    crds = find(scene, step.objects, "plan") if step.before_instances else []
    return [obj for crd in crds if crd.ref.gk == kinds.CRD for obj in held_by(scene.snapshot, crd)]


def applies(scene: Scene, clause: Clause) -> bool:
    if clause.when and not find(scene, clause.when, "plan"):
        return False
    return not find(scene, clause.unless, "plan")
