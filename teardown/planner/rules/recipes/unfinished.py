"""Objects whose finalizer needs a controller that a recipe stops, and that no step deals with."""

from collections.abc import Iterator

from teardown.model import words
from teardown.model.conventions import custom_finalizers
from teardown.model.plan import Risk
from teardown.model.recipe import Recipe
from teardown.model.refs import Ref
from teardown.model.risks import RiskName
from teardown.planner.context import PlanContext
from teardown.planner.findings import Finding, Need, Task
from teardown.planner.rules.risks.common import allow, chains, keep


def unfinished(
    recipe: Recipe, stop: Task, earlier: set[Ref], context: PlanContext
) -> Iterator[Finding]:
    """Before the stop, their cleanup would run unasked. After it, they would never go."""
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
