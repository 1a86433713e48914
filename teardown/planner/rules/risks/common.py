"""Helps a risk show its objects and its ways out."""

from collections.abc import Collection, Iterable

from teardown.model.plan import Remedy
from teardown.model.refs import Ref
from teardown.planner.context import PlanContext

_MOST_NAMES = 3


def chains(context: PlanContext, refs: Iterable[Ref]) -> tuple[tuple[Ref, ...], ...]:
    return tuple(context.reach.chain(ref) for ref in sorted(refs))


def allow(effect: str, risk: str) -> Remedy:
    return Remedy(effect, ("--allow", risk))


def keep(context: PlanContext, effect: str, refs: Collection[Ref], *more: str) -> Remedy:
    values = sorted({context.snapshot.catalog.argument(ref) for ref in refs})
    # `--keep` splits at commas and trims, so it would read such a name as another.
    if len(values) > _MOST_NAMES or any("," in v or v != v.strip() for v in values):
        values = sorted({value.partition("/")[0] for value in values})
    return Remedy(effect, (*(word for value in values for word in ("--keep", value)), *more))
