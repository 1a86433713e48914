"""The controllers that a recipe's steps depend on, and what follows when they are down."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from teardown.analysis import workloads
from teardown.model import kinds, words
from teardown.model.conventions import custom_finalizers
from teardown.model.objects import Obj, dig, values_at
from teardown.model.plan import Remedy, Risk
from teardown.model.recipe import DeleteStep, Recipe, RecipeStep, WaitStep
from teardown.model.refs import Ref
from teardown.model.risks import RiskName
from teardown.model.selectors import Selector
from teardown.model.snapshot import Check
from teardown.planner.context import PlanContext
from teardown.planner.findings import Finding, Need, Note, Task
from teardown.planner.rules.recipes.finding import find, gaps, taken_along
from teardown.planner.rules.risks.common import allow, chains, keep


def servers(context: PlanContext, step: RecipeStep) -> list[Obj]:
    return find(context, step.served_by, "cluster", Check.CONTROLLERS)


def is_unserved(context: PlanContext, step: RecipeStep) -> bool:
    """Known to have no running controller, which is more than not having seen one."""
    found = servers(context, step)
    running = [workloads.may_be_running(context.snapshot, server) for server in found]
    return bool(step.served_by) and not (any(running) or gaps(context, step.served_by, "cluster"))


def awaited(context: PlanContext, step: WaitStep) -> tuple[Selector, ...]:
    """What a wait looks for, narrowed to the namespaces that its controllers watch."""
    if not step.namespaces_from_env:
        return step.until_none
    found = context.snapshot.detailed(Check.ORDER, servers(context, step))
    running = [server for server in found if workloads.may_be_running(context.snapshot, server)]
    watched = {ns for s in running or found for ns in _watched(s, step.namespaces_from_env)}
    if not watched or "" in watched:
        return step.until_none
    return tuple(
        replace(s, namespace=namespace) for s in step.until_none for namespace in sorted(watched)
    )


def _watched(workload: Obj, variable: str) -> list[str]:
    """The empty name stands for all namespaces, as does a value that cannot be read."""
    for entry in values_at(workloads.pod_spec(workload), "containers.env"):
        if entry["name"] == variable:
            if dig(entry, "valueFrom", "fieldRef", "fieldPath") == "metadata.namespace":
                return [workload.ref.namespace]
            return [name.strip() for name in entry.get("value", "").split(",")]
    return [""]


def dead_controllers(
    recipe: Recipe, steps: Iterable[RecipeStep], context: PlanContext
) -> Iterator[Finding]:
    """Says at once what would otherwise show only when the timeout runs out."""
    stuck: dict[tuple[str, bool], set[Ref]] = defaultdict(set)
    for step in (step for step in steps if is_unserved(context, step)):
        found = [server.ref for server in servers(context, step)]
        wanted = words.some(found or map(str, step.served_by))
        if isinstance(step, WaitStep):
            held = all(selector.finalizer for selector in step.until_none)
            stuck[wanted, held].update(
                o.ref for o in find(context, awaited(context, step), "cluster")
            )
        elif isinstance(step, DeleteStep):
            objects = [*find(context, step.objects, "plan"), *taken_along(context, step)]
            stuck[wanted, True].update(obj.ref for obj in objects if custom_finalizers(obj))

    stripping = context.options.strip_finalizers or context.options.force_finalizers
    for (wanted, strippable), refs in stuck.items():
        if not refs:
            continue
        summary = (
            f"Recipe {recipe.name} needs {wanted} for {words.describe(refs)}, "
            "and it is not running."
        )
        if strippable and stripping:
            yield Note(summary)
            continue
        if any(context.snapshot.by_ref[ref].terminating for ref in refs if ref.gk != kinds.POD):
            summary += " Starting it carries out the deletions that are pending."
        else:
            summary += " Start it, and run again."
        strip = Remedy("Go on without its cleanup", ("--strip-finalizers",))
        remedies = (strip,) if strippable else ()
        yield Risk(RiskName.DEAD_CONTROLLER, summary, chains(context, refs), remedies)


def unfinished(
    recipe: Recipe, stop: Task, earlier: set[Ref], context: PlanContext
) -> Iterator[Finding]:
    """Objects with a finalizer of a controller that a recipe stops, and with no step of their own.

    Before the stop, their cleanup would run unasked. After it, they would never go.
    """
    stopped = {item.ref for item in stop.action.items}
    refs = {
        ref
        for ref, entry in context.reach.entries.items()
        for finalizer in custom_finalizers(entry.obj)
        if (ref, finalizer) not in context.selection.released
        and earlier.isdisjoint({ref, *context.ownership.roots(ref)})
        and (candidates := context.controllers.likeliest(entry.obj, finalizer))
        and all(candidate.workload.ref in stopped for candidate in candidates)
    }
    if refs:
        them = words.agree(refs, "it", "them")
        yield Need(refs, [stop.ref], "after what it serves")
        yield Risk(
            RiskName.MANAGED_DATA,
            f"Recipe {recipe.name} stops {words.describe(stopped)}, and has no step for "
            f"{words.describe(refs)}. Finalizing {them} may destroy data.",
            chains(context, refs),
            (
                allow(f"Finalize {them} first", RiskName.MANAGED_DATA),
                keep(context, f"Leave {them}", refs),
            ),
        )
