"""Evaluates a recipe's selectors against a plan context."""

from collections.abc import Iterable
from functools import partial

from teardown.analysis.cascade import held_by
from teardown.model import kinds
from teardown.model.objects import Obj, by_ref
from teardown.model.recipe import Clause, DeleteStep
from teardown.model.refs import Ref
from teardown.model.selectors import Selector
from teardown.model.snapshot import Check, Unseen
from teardown.planner.context import PlanContext


def find(
    context: PlanContext, selectors: Iterable[Selector], default: str, check: Check = Check.RECIPE
) -> list[Obj]:
    snapshot = context.snapshot
    found: dict[Ref, Obj] = {}
    for selector in selectors:
        among = selector.among or default
        if among == "plan":
            planned = context.reach.of(*(kind.gk for kind in selector.kinds(snapshot.catalog)))
            objects = selector.filter(check, snapshot, planned)
        else:
            objects = selector.find(check, snapshot)
        found |= {o.ref: o for o in objects if among != "staying" or o.ref not in context.reach}
    return by_ref(found.values())


def gaps(context: PlanContext, selectors: Iterable[Selector], default: str) -> list[Unseen]:
    return context.snapshot.gaps_in(partial(find, context, selectors, default))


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
