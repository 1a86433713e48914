"""What would go, or should go, but could not be listed. A failed list is never read as empty."""

from collections.abc import Iterator

from teardown.model import kinds, words
from teardown.model.plan import Remedy, Risk
from teardown.model.refs import Ref
from teardown.model.snapshot import EVERYWHERE, Listing
from teardown.planner.context import PlanContext
from teardown.planner.findings import Finding, Note
from teardown.planner.rules.risks.common import allow, chains, keep

Gap = tuple[Ref | None, str]  # The object whose contents are in doubt, and why.


def unseen(context: PlanContext) -> Iterator[Finding]:
    gaps = [*_in_namespaces(context), *_in_crds(context), *_behind_dead_services(context)]
    gaps += [(None, text) for text in context.selection.unseen]
    if not gaps:
        return
    holders = {holder for holder, _ in gaps if holder}
    subject = f"what {words.describe(holders)} would take along" if holders else "the target"
    remedies: tuple[Remedy, ...] = (allow("Go on without seeing it", "unseen"),)
    if holders:
        remedies += (keep(context, "Leave it", holders),)
    causes = words.some(sorted({cause for _, cause in gaps}))
    yield Risk(
        "unseen",
        f"Part of {subject} could not be listed: {causes}.",
        chains(context, holders),
        remedies,
    )


def unsearched(context: PlanContext) -> Iterator[Finding]:
    """Dependents that cannot be listed are still collected, so the review has to say so."""
    snapshot = context.snapshot
    namespaces = {ref.namespace for ref in context.reach.entries}
    missed = {
        kind.resource
        for query, failure in snapshot.answers.items()
        if failure and isinstance(query, Listing) and query.namespace in namespaces
        if (kind := snapshot.catalog.get(query.gk))
        and (query.namespace or not kind.namespaced or "" in namespaces)
    }
    if missed:
        yield Note(f"Could not look for dependents or users among {words.some(sorted(missed))}.")


def _cause(context: PlanContext, kind: kinds.Kind, namespace: str) -> str | None:
    failure = context.snapshot.failure(kind.gk, namespace)
    if failure is None:
        return None
    return f"{kind.resource} ({'forbidden' if failure.forbidden else failure.message})"


def _outside_dead_services(context: PlanContext) -> list[str]:
    dead = sorted(context.snapshot.catalog.dead)
    return [name for name in dead if Ref(*kinds.API_SERVICE, "", name) not in context.reach]


def _in_namespaces(context: PlanContext) -> Iterator[Gap]:
    for namespace in context.reach.of(kinds.NAMESPACE):
        for kind in context.snapshot.catalog.stored(namespaced=True):
            if cause := _cause(context, kind, namespace.ref.name):
                yield namespace.ref, cause
        for name in _outside_dead_services(context):
            yield namespace.ref, f"APIService {name} does not answer, and will stall the namespace"


def _in_crds(context: PlanContext) -> Iterator[Gap]:
    for crd in context.going(kinds.CRD):
        if kind := context.snapshot.catalog.defined_by(crd.ref):
            if cause := _cause(context, kind, EVERYWHERE):
                yield crd.ref, cause
        elif crd.condition("Established").get("status") == "True" and not crd.terminating:
            yield crd.ref, f"no version of {crd.ref.name} is served"


def _behind_dead_services(context: PlanContext) -> Iterator[Gap]:
    catalog = context.snapshot.catalog
    for name in _outside_dead_services(context):
        group = name.partition(".")[2]
        if any(ref.group == group and not catalog.get(ref.gk) for ref in context.selection.picks):
            yield None, f"APIService {name} does not answer"
