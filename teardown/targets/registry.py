"""Every way of choosing what to remove."""

from collections.abc import Awaitable, Callable

from teardown.cluster.survey import Survey
from teardown.model.request import Options, Targets
from teardown.planner.selection import Selection
from teardown.targets import labels, names, products
from teardown.targets.helm.release import select_releases

Select = Callable[[Survey, Targets, Options, Selection], Awaitable[None]]

SELECTORS: tuple[Select, ...] = (
    names.select_named,
    names.select_listed,
    names.select_groups,
    names.select_kept,
    labels.select_labelled,
    select_releases,
    products.select_products,
)


async def select(survey: Survey, targets: Targets, options: Options) -> Selection:
    selection = Selection()
    for add in SELECTORS:
        await add(survey, targets, options, selection)
    return selection
