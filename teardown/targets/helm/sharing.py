"""Helm puts no owner on the CRDs of crds/, so every release of a chart counts on the same ones."""

from collections.abc import Iterator

from teardown.model import kinds, words
from teardown.model.plan import Risk
from teardown.model.refs import Ref
from teardown.planner.context import PlanContext
from teardown.planner.findings import Finding
from teardown.planner.rules.risks.common import allow, keep


def shared_crds(crds: set[Ref], context: PlanContext) -> Iterator[Finding]:
    uses = {
        (crd, user) for crd in crds if crd in context.reach for user in _controllers(context, crd)
    }
    if uses:
        needed, users = ({use[side] for use in uses} for side in (0, 1))
        yield Risk(
            "in-use",
            f"{words.describe(users)} {words.agree(users, 'stays and serves', 'stay and serve')} "
            f"{words.describe(needed)}, which crds/ may have installed for another release too.",
            tuple(sorted(uses)),
            (
                allow(f"Break {words.agree(users, 'it', 'them')}", "in-use"),
                keep(context, f"Leave {words.agree(needed, 'the CRD', 'the CRDs')}", needed),
            ),
        )


def _controllers(context: PlanContext, crd: Ref) -> Iterator[Ref]:
    """Workloads that stay, and whose own role lets them write the kind."""
    snapshot = context.snapshot
    if not (kind := snapshot.catalog.defined_by(crd)):
        return
    namespaces = {binding.ref.namespace for binding in snapshot.bodies([kinds.ROLE_BINDING])}
    for grant in {
        grant
        for namespace in {"", *namespaces}
        for grant in context.access.grants(kind.gk, namespace)
    }:
        # Charts add their kinds to `edit` and `admin`, which all sorts of accounts hold.
        aggregated = snapshot.by_ref[grant.role].field("aggregationRule")
        if grant.explicit and grant.writes and not aggregated:
            running = context.controllers.running_as(grant.account)
            yield from (obj.ref for obj in running if obj.ref not in context.reach)
