"""Every way of choosing what to remove."""

from collections.abc import Awaitable, Callable

from teardown.cluster.survey import Survey
from teardown.model.request import Options, Targets
from teardown.planner.reach.selection import Selection
from teardown.targets import labels, names, products
from teardown.targets.gitops.apps import select_apps
from teardown.targets.helm.release import select_releases
from teardown.targets.managed import managed
from teardown.targets.olm.operators import select_operators

Select = Callable[[Survey, Targets, Options, Selection], Awaitable[None]]

SELECTORS: tuple[Select, ...] = (
    names.select_named,
    names.select_listed,
    names.select_groups,
    names.select_kept,
    labels.select_labelled,
    select_releases,
    select_operators,
    select_apps,
    products.select_products,
)


async def select(survey: Survey, targets: Targets, options: Options) -> Selection:
    selection = Selection(rules=[managed])
    for add in SELECTORS:
        await add(survey, targets, options, selection)
    return selection
