"""What a recipe asks about and the survey could not see. A failed list is never "no match"."""

from collections.abc import Iterator

from teardown.model import words
from teardown.model.plan import Risk
from teardown.model.recipe import Also, Clause, JobStep, Keep, Recipe, Refuse, Route, WaitStep
from teardown.model.risks import RiskName
from teardown.planner.context import PlanContext
from teardown.planner.findings import Finding
from teardown.planner.rules.recipes.finding import applies, find, gaps
from teardown.planner.rules.risks.common import allow


def unlistable_kinds(recipe: Recipe, route: Route, context: PlanContext) -> Iterator[Finding]:
    found = set() if find(context, recipe.match, "plan") else gaps(context, recipe.match, "plan")
    for clause in (*route.also, *route.keep, *route.refuse, *route.destroys, *route.steps):
        found |= _in_conditions(context, clause)
        # A wait cannot go on without seeing, so its own step refuses.
        if applies(context, clause) and not isinstance(clause, JobStep | WaitStep):
            among = "cluster" if isinstance(clause, Also | Keep | Refuse) else "plan"
            found |= gaps(context, clause.objects, among)
    for destroys in route.destroys:
        if destroys.inventory and applies(context, destroys):
            found.update(
                map(str, context.snapshot.unread(find(context, destroys.objects, "plan")).values())
            )
    if found:
        yield Risk(
            RiskName.UNSEEN,
            f"Recipe {recipe.name} decides by objects that could not be listed: "
            f"{words.some(sorted(found))}.",
            remedies=(allow("Go on without seeing them", RiskName.UNSEEN),),
        )


def _in_conditions(context: PlanContext, clause: Clause) -> set[str]:
    if find(context, clause.when, "plan") or not clause.when:
        return (
            set() if find(context, clause.unless, "plan") else gaps(context, clause.unless, "plan")
        )
    return gaps(context, clause.when, "plan")
