"""What a controller may reach for while it cleans up, although its Pod spec never names it."""

from collections.abc import Iterator

from teardown.analysis.rbac import Grant
from teardown.model import kinds
from teardown.model.refs import GroupKind, Ref
from teardown.planner.context import PlanContext


def cleanup_dependencies(context: PlanContext, controller: Ref) -> set[Ref]:
    """Leaves out whatever has a finalizer or an owner, since the cleanup may be waiting for it."""
    entries = context.reach.entries
    found = {
        *_definitions(context, controller),
        *_settings(context, controller),
        *_helper_accounts(context, controller),
        *_beside(context, controller, kinds.NETWORK_POLICY),
    }
    return {ref for ref in found if not (entries[ref].obj.finalizers or entries[ref].obj.owners)}


def _grants(context: PlanContext, controller: Ref, gk: GroupKind) -> list[Grant]:
    grantees = context.grantees(gk, controller.namespace)
    return [grant for workload, grant in grantees if workload.ref == controller]


def _beside(context: PlanContext, controller: Ref, gk: GroupKind) -> list[Ref]:
    return [obj.ref for obj in context.reach.of(gk) if obj.ref.namespace == controller.namespace]


def _definitions(context: PlanContext, controller: Ref) -> Iterator[Ref]:
    """A controller fails when a kind that it lists is no longer served, even an empty one."""
    for crd in context.reach.of(kinds.CRD):
        kind = context.snapshot.catalog.defined_by(crd.ref)
        free = kind and crd.ref not in context.selection.crds_first
        # Instances that cannot be listed go with their CRD, and need the controller then.
        seen = kind and not context.snapshot.unlisted(kind.gk, "")
        if kind and free and seen and _grants(context, controller, kind.gk):
            yield crd.ref


def _settings(context: PlanContext, controller: Ref) -> Iterator[Ref]:
    for gk in (kinds.CONFIG_MAP, kinds.SECRET):
        grants = _grants(context, controller, gk)
        for ref in _beside(context, controller, gk):
            if any(grant.reaches(ref.name) for grant in grants):
                yield ref


def _helper_accounts(context: PlanContext, controller: Ref) -> Iterator[Ref]:
    """A Job that it starts may run as any account in its namespace."""
    if any(grant.creates for gk in kinds.WORKLOADS for grant in _grants(context, controller, gk)):
        for account in _beside(context, controller, kinds.ACCOUNT):
            yield account
            yield from context.rbac_by_subject.get(account, ())
