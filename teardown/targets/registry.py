"""Every way of choosing what to remove."""

import hashlib
from collections.abc import Awaitable, Callable

import msgspec

from teardown.cluster.survey import Survey
from teardown.model.actions import Mode, Remove
from teardown.model.plan import Plan
from teardown.model.request import Options, Targets
from teardown.model.snapshot import EVERYWHERE
from teardown.planner.context import Selection
from teardown.planner.reach.picks import Source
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


async def select(
    survey: Survey, targets: Targets, options: Options, earlier: Plan | None
) -> Selection:
    """`earlier` is a plan made from the same request, which may have been run in part."""
    selection = Selection(
        rules=[managed], namespace=targets.namespace, namespace_chosen=targets.namespace_chosen
    )
    for add in SELECTORS:
        await add(survey, targets, options, selection)
    _name_mark(targets, options, selection)
    for step in earlier.steps if earlier else ():
        if isinstance(step.action, Remove) and step.action.mode != Mode.DELETE:
            selection.pick((item.ref for item in step.removes), Source.REMNANT)
    return selection


def _name_mark(targets: Targets, options: Options, selection: Selection) -> None:
    """The same on any machine, so it rests on what a manifest holds, and not on its path."""
    wide = (
        targets.all_namespaces,
        targets.api_groups,
        targets.operators,
        targets.apps,
        targets.recipes,
    )
    placed = (targets.selectors, targets.releases, targets.operators, targets.apps)
    # As written, since a name cannot be resolved once a run has removed its kind.
    named = sorted(set(targets.names)), sorted(set(targets.listed))
    request = msgspec.json.encode((named, wide, placed, targets.namespace))
    selection.mark = hashlib.sha256(request).hexdigest()[:20]
    if any(wide) or options.instances:
        selection.mark_scopes.add(EVERYWHERE)
    elif targets.selectors:
        selection.mark_scopes.add(targets.namespace)
