"""From what the user asked for to a plan."""

from collections.abc import Collection
from typing import NamedTuple

from teardown.cluster.api import Api
from teardown.cluster.survey import Survey
from teardown.model.errors import Refused
from teardown.model.plan import Plan
from teardown.model.refs import Ref
from teardown.model.request import Options, Targets
from teardown.model.snapshot import Cluster, Snapshot
from teardown.planner.context import PlanContext
from teardown.planner.graph.assembly import assemble
from teardown.planner.reach.selection import Source
from teardown.planner.rules.recipes.routes import context_with_recipes
from teardown.planner.rules.results import RuleResults
from teardown.targets.products import recipes_in_force
from teardown.targets.registry import select


class Prepared(NamedTuple):
    plan: Plan
    context: PlanContext  # What the plan was made from. The runner judges newcomers by it.
    survey: Survey


async def prepare(
    api: Api,
    targets: Targets,
    options: Options,
    *,
    cluster: Cluster | None = None,
    remnants: Collection[Ref] = (),
) -> Prepared:
    async with api.http.warming_up():
        survey = await Survey.begin(api)
    here = survey.snapshot.cluster
    if cluster and not cluster.is_same(here):
        raise Refused(
            f"This plan was made for another cluster ({cluster.name}, {cluster.server}), "
            f"not for {here.name} at {here.server}. Choose it with --context, or plan again."
        )
    selection = await select(survey, targets, options)
    selection.pick(remnants, Source.REMNANT)
    recipes = recipes_in_force(targets, options)

    def draw(snapshot: Snapshot) -> RuleResults:
        return RuleResults(context_with_recipes(snapshot, selection, options, recipes))

    results = await survey.settle(draw)
    return Prepared(assemble(results), results.context, survey)
