"""Evaluates a recipe's selectors against a plan context."""

from collections.abc import Iterable

from teardown.analysis.cascade import held_by
from teardown.model import kinds
from teardown.model.objects import Obj, by_ref
from teardown.model.recipe import Clause, DeleteStep
from teardown.model.refs import Ref
from teardown.model.selectors import Selector
from teardown.planner.context import PlanContext


def find(context: PlanContext, selectors: Iterable[Selector], default: str) -> list[Obj]:
    snapshot = context.snapshot
    found: dict[Ref, Obj] = {}
    for selector in selectors:
        among = selector.among or default
        if among == "plan":
            objects = selector.filter(snapshot, _planned(context, selector))
        else:
            objects = selector.find(snapshot)
        found |= {o.ref: o for o in objects if among != "staying" or o.ref not in context.reach}
    return by_ref(found.values())


def gaps(context: PlanContext, selectors: Iterable[Selector], default: str) -> set[str]:
    """What `find` could not see, and why."""
    found: set[str] = set()
    for selector in selectors:
        if (selector.among or default) == "plan":
            found |= selector.unread(context.snapshot, _planned(context, selector))
        else:
            found |= selector.gaps(context.snapshot)
    return found


def _planned(context: PlanContext, selector: Selector) -> list[Obj]:
    return context.reach.of(*(kind.gk for kind in selector.kinds(context.snapshot.catalog)))


def taken_along(context: PlanContext, step: DeleteStep) -> list[Obj]:
    """The instances that a step leaves to their CRDs."""
    crds = find(context, step.objects, "plan") if step.before_instances else []
    return [
        obj for crd in crds if crd.ref.gk == kinds.CRD for obj in held_by(context.snapshot, crd)
    ]


def applies(context: PlanContext, clause: Clause) -> bool:
    if clause.when and not find(context, clause.when, "plan"):
        return False
    return not find(context, clause.unless, "plan")
