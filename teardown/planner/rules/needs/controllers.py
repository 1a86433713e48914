"""Controllers outlive what they serve, and children go before their operand."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cache, partial

from teardown.analysis.rbac import Grant
from teardown.model import kinds
from teardown.model.actions import Gate
from teardown.model.conventions import has_cleanup
from teardown.model.objects import Obj
from teardown.model.refs import GroupKind, Ref
from teardown.planner.context import PlanContext
from teardown.planner.findings import Finding, Gated, Need, Strength


def served_before_controllers(context: PlanContext) -> Iterator[Finding]:
    """Keeps every candidate alive: a wrong guess costs a little time, a missed one strands."""
    alike: dict[tuple[GroupKind, str, frozenset[str]], list[Ref]] = defaultdict(list)
    for ref, entry in context.reach.entries.items() if context.workloads else ():
        obj = entry.obj
        if has_cleanup(obj) or kinds.is_custom(ref.group):
            adders = frozenset(writer.manager for writer in obj.writers if writer.finalizers)
            alike[ref.gk, ref.namespace, adders].append(ref)

    served: dict[tuple[GroupKind, Ref, Strength], list[Ref]] = defaultdict(list)
    for (gk, namespace, adders), refs in alike.items():
        strengths: dict[Ref, Strength] = {}
        for workload, grant in context.grantees(gk, namespace):
            strength = _strength(context, workload, grant, adders)
            strengths[workload.ref] = max(strength, strengths.get(workload.ref, strength))
        for controller, strength in strengths.items():
            served[gk, controller, strength] += refs

    # One need for all that serve the same objects, or each would wait for its peers' owners.
    peers: dict[tuple[tuple[Ref, ...], Strength], list[Ref]] = defaultdict(list)
    for (_, controller, strength), refs in served.items():
        peers[tuple(sorted(refs)), strength].append(controller)
    dependencies_of = cache(partial(cleanup_dependencies, context))
    for (first, strength), controllers in peers.items():
        yield Need(first, controllers, "after what it serves", strength)
        then = {ref for controller in controllers for ref in dependencies_of(controller)}
        yield Need(first, then, "cleanup may need it", Strength.HINT)


def _strength(
    context: PlanContext, workload: Obj, grant: Grant, adders: frozenset[str]
) -> Strength:
    signed = any(context.controllers.answers_to(workload, manager) for manager in adders)
    if grant.writes and (grant.explicit or signed):
        return Strength.CONTROLLER
    return Strength.READER if grant.explicit else Strength.GUESS


def _workload_owners(context: PlanContext) -> set[Ref]:
    roots = {
        root for workload in context.workloads for root in context.ownership.roots(workload.ref)
    }
    return {root for root in roots if kinds.is_custom(root.group)}


def children_before_operands(context: PlanContext) -> Iterator[Finding]:
    """With nothing else to go on, a group's small kinds go before those that look central."""
    central = {root.gk for root in _workload_owners(context)}
    for group in sorted({group for group, _ in context.custom_kinds}):
        members = [
            obj.ref for gk in context.custom_kinds if gk[0] == group for obj in context.reach.of(gk)
        ]
        operands = [ref for ref in members if ref.gk in central or not ref.namespace]
        children = [ref for ref in members if ref.gk not in central and ref.namespace]
        yield Need(children, operands, "after the other kinds of its group", Strength.HINT)
        for gk in {child.gk for child in children}:
            if (kind := context.snapshot.catalog.get(gk)) and kind.crd in context.selection.picks:
                yield from (Gated(operand, Gate(*gk)) for operand in operands)


def no_late_children(context: PlanContext) -> Iterator[Finding]:
    """A child created after the review would lose its controller, so look again first."""
    operand_groups = {root.group for root in _workload_owners(context)}
    for kind in context.snapshot.catalog.stored():
        own_kind = context.reach.is_removed(kind.crd) or kind.crd in context.selection.picks
        if not (own_kind or kind.group in operand_groups):
            continue
        for namespace in {"", *(workload.ref.namespace for workload in context.workloads)}:
            for workload, grant in context.grantees(kind.gk, namespace):
                for root in context.ownership.roots(workload.ref) if grant.explicit else ():
                    if root.gk != kind.gk and (own_kind or root.group == kind.group):
                        yield Gated(root, Gate(*kind.gk, grant.binding.namespace))


def cleanup_dependencies(context: PlanContext, controller: Ref) -> set[Ref]:
    """What a controller may reach for while it cleans up, although its Pod spec never names it.

    Leaves out whatever has a finalizer or an owner, since the cleanup may be waiting for it.
    """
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
