"""Turns a route's steps into tasks and needs, each step after the one before it."""

from collections.abc import Iterator
from fnmatch import fnmatchcase

from teardown.analysis import workloads
from teardown.model import words
from teardown.model.actions import Action, Patch, RemoveFinalizers, Stop, Wait
from teardown.model.conventions import custom_finalizers
from teardown.model.plan import Risk
from teardown.model.recipe import (
    DeleteStep,
    HooksStep,
    JobStep,
    PatchStep,
    Recipe,
    RecipeStep,
    ReleaseStep,
    Route,
    StopStep,
    WaitStep,
)
from teardown.model.refs import Ref
from teardown.model.risks import RiskName
from teardown.planner.context import PlanContext
from teardown.planner.findings import Finding, Need, Strength, Task
from teardown.planner.rules.recipes import serving
from teardown.planner.rules.recipes.finding import applies, find, gaps, taken_along
from teardown.planner.rules.recipes.jobs import job_task
from teardown.planner.rules.recipes.serving import unfinished


def sequence(recipe: Recipe, route: Route, context: PlanContext) -> Iterator[Finding]:
    steps = {number: s for number, s in enumerate(route.steps, 1) if applies(context, s)}
    yield from serving.dead_controllers(recipe, steps.values(), context)
    previous: set[Ref] = set()
    earlier: set[Ref] = set()
    for number, step in steps.items():
        if isinstance(step, DeleteStep):
            starts = {obj.ref for obj in find(context, step.objects, "plan")}
            ends = context.families(starts) | {obj.ref for obj in taken_along(context, step)}
            yield from _crds_before_other_owners(step, context)
        elif isinstance(step, HooksStep):
            held = {obj.ref for obj in find(context, step.objects, "plan")}
            starts = {
                task for task, refs in context.selection.pre_delete_hooks.items() if refs & held
            }
            ends = starts | previous  # A release may have no hooks left to run.
        else:
            findings = list(_task(recipe, step, f"{recipe.name} {number}", context))
            starts = ends = {finding.ref for finding in findings if isinstance(finding, Task)}
            yield from findings
            for task in (f for f in findings if isinstance(f, Task) and isinstance(f.action, Stop)):
                yield from unfinished(recipe, task, earlier, context)
        if starts:
            yield Need(previous - starts, starts, step.why, Strength.RECIPE)
            servers = [server.ref for server in serving.servers(context, step)]
            yield Need(ends, servers, "after what it serves", Strength.RECIPE)
            previous = ends
            earlier |= ends


def released(context: PlanContext, step: RecipeStep) -> set[tuple[Ref, str]]:
    """The finalizers that a step removes, or waits to see removed."""
    if isinstance(step, ReleaseStep):
        groups = [(find(context, step.objects, "plan"), step.finalizers)]
    elif isinstance(step, WaitStep) and not serving.is_unserved(context, step):
        selectors = serving.awaited(context, step)
        groups = [(find(context, [s], "cluster"), (s.finalizer,)) for s in selectors if s.finalizer]
    else:
        groups = []
    return {
        (obj.ref, name)
        for objects, patterns in groups
        for obj in objects
        for name in custom_finalizers(obj)
        if any(fnmatchcase(name, pattern) for pattern in patterns)
    }


def _crds_before_other_owners(step: DeleteStep, context: PlanContext) -> Iterator[Finding]:
    """The collector would delete an owned instance while its CRD still stands."""
    instances = {obj.ref: obj for obj in taken_along(context, step)}
    owned = {ref: context.reach.planned_owners(obj) for ref, obj in instances.items() if obj.owners}
    owners = {owner for found in owned.values() for owner in found if owner not in instances}
    yield Need(owned.keys(), owners, "after the CRD of what it owns", Strength.RECIPE)


def _task(recipe: Recipe, step: RecipeStep, name: str, context: PlanContext) -> Iterator[Finding]:
    if isinstance(step, JobStep):
        yield from job_task(recipe, step, name, context)
    elif isinstance(step, WaitStep):
        yield from _wait(recipe, step, name, context)
    elif not isinstance(step, DeleteStep | HooksStep):
        verb, action = _change(step, context)
        if refs := [item.ref for item in action.items]:
            task = Task(name, f"{verb} {words.describe(refs)}", action, step.why)
            yield task
            yield Need([task.ref], refs, "after the recipe's step", Strength.RECIPE)


def _change(step: PatchStep | StopStep | ReleaseStep, context: PlanContext) -> tuple[str, Action]:
    refs = [obj.ref for obj in find(context, step.objects, "plan")]
    if isinstance(step, ReleaseStep):
        # Every match, not only those that hold one now: the controller is still running.
        action = RemoveFinalizers(step.finalizers, items=context.items(refs))
        return f"Clear {words.some(step.finalizers)} from", action
    if isinstance(step, PatchStep):
        return "Patch", Patch(step.merge, items=context.items(refs))
    return "Stop", Stop(items=context.items(filter(workloads.is_workload, refs)))


def _wait(recipe: Recipe, step: WaitStep, name: str, context: PlanContext) -> Iterator[Finding]:
    selectors = serving.awaited(context, step)
    if unseen := gaps(context, selectors, "cluster"):
        summary = (
            f"Recipe {recipe.name} has to wait on objects that could not be listed: "
            f"{words.some(unseen)}. Run again when they can be."
        )
        yield Risk(RiskName.RECIPE, summary)
    if serving.is_unserved(context, step):
        return
    # With some controllers out of sight, the death of the others proves nothing.
    known = [] if gaps(context, step.served_by, "cluster") else serving.servers(context, step)
    action = Wait(selectors, step.nudge or "", tuple(s.ref for s in known), step.quiet_for)
    waking = ", annotating each" if step.nudge else ""
    yield Task(name, f"Wait until there is no {words.some(selectors)}{waking}", action, step.why)
