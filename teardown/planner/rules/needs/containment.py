"""CRDs, namespaces and records outlast what they hold."""

from collections import defaultdict
from collections.abc import Iterator

from teardown.model import kinds
from teardown.model.actions import Gate
from teardown.model.refs import Ref
from teardown.planner.context import PlanContext
from teardown.planner.findings import Finding, Gated, Last, Need, Strength

POST_DELETE, RECORDS, CREDENTIALS = 1, 2, 3


def aggregates_before_members(context: PlanContext) -> Iterator[Finding]:
    """When a member goes, the cluster applies the aggregated role, which can make it again."""
    for role in context.going(kinds.CLUSTER_ROLE):
        if role.field("aggregationRule"):
            members = set(context.rbac.members(role.ref)) - {role.ref}
            yield Need([role.ref], members, "after the role that aggregates it", Strength.INDIRECT)


def instances_before_crds(context: PlanContext) -> Iterator[Finding]:
    for crd in context.reach.of(kinds.CRD):
        if kind := context.snapshot.catalog.defined_by(crd.ref):
            instances = [obj.ref for obj in context.reach.of(kind.gk)]
            yield Need(instances, [crd.ref], "after its instances")
            yield Gated(crd.ref, Gate(*kind.gk))


def contents_before_namespaces(context: PlanContext) -> Iterator[Finding]:
    contents: dict[str, list[Ref]] = defaultdict(list)
    for ref in context.reach.entries:
        contents[ref.namespace].append(ref)
    for namespace in context.reach.of(kinds.NAMESPACE):
        yield Need(contents[namespace.ref.name], [namespace.ref], "after its contents")
        yield Gated(namespace.ref, Gate(namespace=namespace.ref.name))


def records_last(context: PlanContext) -> Iterator[Finding]:
    """The record of an installation goes last, so that a failed run can be run again."""
    # A record inside a namespace that goes is taken along, so that namespace goes in its place.
    awaited = context.ownership.awaited
    records = [ref for ref in context.selection.records if ref in context.reach]
    yield Last({*records, *(awaited.get(r, r) for r in records)}, RECORDS, "after everything else")
