"""Helm puts no owner on the CRDs of crds/, so every release of a chart counts on the same ones."""

from collections.abc import Iterator

from teardown.model import words
from teardown.model.plan import Risk
from teardown.model.refs import Ref
from teardown.model.risks import RiskName
from teardown.planner.context import PlanContext
from teardown.planner.findings import Finding
from teardown.planner.rules.risks.common import allow, keep


def shared_crds(crds: set[Ref], context: PlanContext) -> Iterator[Finding]:
    defined = (context.snapshot.catalog.defined_by(crd) for crd in crds if crd in context.reach)
    uses = {
        (kind.crd, candidate.workload.ref)
        for kind in filter(None, defined)
        for candidate in context.controllers.of_kind(kind.gk)
        if candidate.workload.ref not in context.reach
    }
    if uses:
        needed, users = ({use[side] for use in uses} for side in (0, 1))
        yield Risk(
            RiskName.IN_USE,
            f"{words.describe(users)} {words.agree(users, 'stays and serves', 'stay and serve')} "
            f"{words.describe(needed)}, which crds/ may have installed for another release too.",
            tuple(sorted(uses)),
            (
                allow(f"Break {words.agree(users, 'it', 'them')}", RiskName.IN_USE),
                keep(context, f"Leave {words.agree(needed, 'the CRD', 'the CRDs')}", needed),
            ),
        )
