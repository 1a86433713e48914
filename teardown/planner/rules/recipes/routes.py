"""Finds the recipes that a plan touches, and lets their routes change it."""

from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import fields, replace
from functools import partial

from teardown.analysis.references import inventory_ref
from teardown.model import kinds, words
from teardown.model.objects import Obj, values_at
from teardown.model.plan import Risk
from teardown.model.recipe import DeleteStep, Destroys, JobStep, Recipe, Route
from teardown.model.refs import Ref
from teardown.model.request import Options
from teardown.model.risks import RiskName
from teardown.model.selectors import Selector
from teardown.model.snapshot import Check, Snapshot
from teardown.planner.context import PlanContext, Selection
from teardown.planner.findings import Finding
from teardown.planner.reach.picks import Source
from teardown.planner.rules.recipes.finding import applies, find, gaps
from teardown.planner.rules.recipes.jobs import left_behind
from teardown.planner.rules.recipes.steps import released, sequence
from teardown.planner.rules.risks.common import allow, chains, keep


def context_with_recipes(
    snapshot: Snapshot, selection: Selection, options: Options, recipes: Sequence[Recipe]
) -> PlanContext:
    context = PlanContext(snapshot, selection, options)
    waiting = list(recipes)
    # One recipe can add objects that another knows about.
    while recipe := next((r for r in waiting if _may_match(context, r)), None):
        waiting.remove(recipe)
        context = _apply(context, recipe)
    return context


def _may_match(context: PlanContext, recipe: Recipe) -> bool:
    return bool(_armed(context, recipe.match) or gaps(context, recipe.match, "plan"))


def _armed(context: PlanContext, selectors: Sequence[Selector]) -> list[Obj]:
    found = find(context, selectors, "plan")
    return [obj for obj in found if obj.ref not in context.selection.paused_apps]


def _apply(context: PlanContext, recipe: Recipe) -> PlanContext:
    destroy = recipe.destroy if context.options.purge else None
    route = destroy or recipe.preserve
    old = context.selection
    selection = replace(old, **{f.name: copy(getattr(old, f.name)) for f in fields(old)})
    selection.recipes.append(f"{recipe.name} ({'destroying' if destroy else 'preserving'} route)")
    for also in (clause for clause in route.also if applies(context, clause)):
        selection.pick((obj.ref for obj in find(context, also.objects, "cluster")), Source.LISTED)
    for kept in (clause for clause in route.keep if applies(context, clause)):
        reason = f"recipe {recipe.name}: {kept.why}"
        selection.kept |= {obj.ref: reason for obj in find(context, kept.objects, "cluster")}
    for step in route.steps:
        if isinstance(step, JobStep) and applies(context, step):
            selection.pick(left_behind(recipe, step, context), Source.LISTED)
    if (selection.picks, selection.kept) != (old.picks, old.kept):
        context = PlanContext(context.snapshot, selection, context.options)
    else:
        context = context.with_selection(selection)

    for detach in (clause for clause in route.detach if applies(context, clause)):
        selection.detached.update(obj.ref for obj in find(context, detach.objects, "plan"))
    for step in (step for step in route.steps if applies(context, step)):
        if isinstance(step, DeleteStep) and step.before_instances:
            crds = (obj.ref for obj in find(context, step.objects, "plan"))
            selection.crds_first.update(ref for ref in crds if ref.gk == kinds.CRD)
        selection.released |= released(context, step)
    selection.rules += (
        partial(rule, recipe, route) for rule in (sequence, _refusals, _destruction)
    )
    return context


def _refusals(recipe: Recipe, route: Route, context: PlanContext) -> Iterator[Finding]:
    for clause in route.refuse:
        if applies(context, clause) and (found := find(context, clause.objects, "cluster")):
            refs = [obj.ref for obj in found]
            summary = f"Recipe {recipe.name} stops for {words.describe(refs)}: {clause.why}"
            name = RiskName(clause.risk or RiskName.RECIPE)
            remedies = (allow("Go on anyway", name),) if clause.risk else ()
            yield Risk(name, summary, chains(context, refs), remedies)


def _destruction(recipe: Recipe, route: Route, context: PlanContext) -> Iterator[Finding]:
    for clause in (clause for clause in route.destroys if applies(context, clause)):
        armed = {obj.ref: _managed(context, obj, clause) for obj in _armed(context, clause.objects)}
        paths = {
            (*context.reach.chain(ref), *path) for ref, found in armed.items() for path in found
        }
        if paths:
            doomed = words.describe({path[-1] for path in paths})
            causes = [ref for ref, found in armed.items() if found]
            remedies = (
                allow("Destroy that", RiskName.MANAGED_DATA),
                keep(context, "Leave that", causes),
            )
            summary = f"By recipe {recipe.name}, this destroys {doomed}: {clause.why}"
            yield Risk(RiskName.MANAGED_DATA, summary, tuple(sorted(paths)), remedies)


def _managed(context: PlanContext, obj: Obj, clause: Destroys) -> list[tuple[Ref, ...]]:
    if clause.namesake:
        served = Selector(clause.namesake).kinds(context.snapshot.catalog)
        refs = [kind.ref(obj.ref.namespace, obj.ref.name) for kind in served]
        return [(ref,) for ref in refs if not context.snapshot.is_absent(ref)] if refs else [()]
    if clause.inventory is None:
        return [()]
    entries = values_at(context.snapshot.detailed(Check.RECIPE, [obj])[0].body, clause.inventory)
    listed = [ref for ref in map(inventory_ref, entries) if ref]
    # A lost status, or a typo in the path, is no proof that it manages nothing.
    return [(ref,) for ref in listed if ref not in context.reach] if listed else [()]
