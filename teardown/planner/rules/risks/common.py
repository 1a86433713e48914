"""Helps a risk show its objects and its ways out."""

from collections import defaultdict
from collections.abc import Collection, Iterable

from teardown.analysis import workloads
from teardown.analysis.graphs import closure
from teardown.model.plan import Remedy
from teardown.model.refs import Ref
from teardown.model.risks import RiskName
from teardown.planner.context import PlanContext

_MOST_NAMES = 3


def chains(context: PlanContext, refs: Iterable[Ref]) -> tuple[tuple[Ref, ...], ...]:
    return tuple(context.reach.chain(ref) for ref in sorted(refs))


def allow(effect: str, risk: RiskName) -> Remedy:
    return Remedy(effect, ("--allow", risk))


def keep(context: PlanContext, effect: str, refs: Collection[Ref], *more: str) -> Remedy:
    """Also keeps what those objects need, or they would stay and stop working."""
    by_kind: dict[str, dict[str, Ref]] = defaultdict(dict)
    for ref in closure(refs, context.needed_by):
        value = context.snapshot.catalog.argument(ref)
        by_kind[value.partition("/")[0]][value] = ref
    values: list[str] = []
    for kind, named in sorted(by_kind.items()):
        # Keeping every workload of a kind would keep some without what they need.
        is_long = len(named) > _MOST_NAMES and not any(map(workloads.is_workload, named.values()))
        # `--keep` splits at commas and trims, so it would read such a name as another.
        values += (
            [kind] if is_long or any("," in v or v != v.strip() for v in named) else sorted(named)
        )
    return Remedy(effect, (*(word for value in values for word in ("--keep", value)), *more))
