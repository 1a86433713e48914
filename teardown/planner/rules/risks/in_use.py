"""Things that stay, and depend on something that goes."""

from collections.abc import Iterator

from teardown.analysis import infrastructure, rbac, registrations, workloads
from teardown.analysis.controllers import CLASSES
from teardown.model import kinds, words
from teardown.model.objects import Obj, values_at
from teardown.model.plan import Remedy, Risk
from teardown.model.refs import GroupKind, Ref
from teardown.model.risks import RiskName
from teardown.model.snapshot import Check
from teardown.model.words import agree
from teardown.planner.context import PlanContext
from teardown.planner.findings import Finding
from teardown.planner.rules.risks.common import allow, keep

Use = tuple[Ref, Ref]  # What goes, and what depends on it.


_MOST_USERS = 5
_PROTECTIONS = {
    kinds.CLAIM: "kubernetes.io/pvc-protection",
    kinds.VOLUME: "kubernetes.io/pv-protection",
    kinds.RESOURCE_CLAIM: "resource.kubernetes.io/delete-protection",
    kinds.GATEWAY_CLASS: "gateway-exists-finalizer.gateway.networking.k8s.io",
}


def in_use(context: PlanContext) -> Iterator[Finding]:
    finders = (
        _by_workloads,
        _by_bindings,
        _by_class_controllers,
        _by_storage,
        _by_drivers,
        _by_registrations,
        _by_pod_network,
        _by_sidecars,
    )
    held = holds(context)
    uses = held.union(*(find(context) for find in finders))
    if not uses:
        return
    parts, users = ({use[side] for use in uses} for side in (0, 1))
    them = agree(users, "it", "them")
    yield Risk(
        RiskName.IN_USE,
        f"{words.describe(users)} {agree(users, 'stays and depends', 'stay and depend')} "
        f"on {words.describe(parts)}.",
        paths(context, uses),
        (
            *(with_users(context, uses) if held else [allow(f"Break {them}", RiskName.IN_USE)]),
            keep(context, f"Leave what {agree(users, 'it needs', 'they need')}", parts),
        ),
    )


def paths(context: PlanContext, uses: set[Use]) -> tuple[tuple[Ref, ...], ...]:
    return tuple(sorted((*context.reach.chain(part), user) for part, user in uses))


def with_users(context: PlanContext, uses: set[Use]) -> list[Remedy]:
    """Offered only for a few workloads, and where their names alone would find them."""
    users = sorted({user for _, user in uses})
    home = context.selection.namespace
    if users[_MOST_USERS:] or not all(
        workloads.is_workload(u) and u.namespace == home for u in users
    ):
        return []
    names = tuple(map(context.snapshot.catalog.argument, users))
    return [Remedy(f"Remove {agree(users, 'it', 'them')} too", names)]


def holds(context: PlanContext) -> set[Use]:
    """Uses that a finalizer enforces, so that what is used could not go at all."""
    snapshot, forced = context.snapshot, context.options.force_finalizers
    guarded = {
        obj.ref
        for obj in context.reach.of(*_PROTECTIONS)
        if (name := _PROTECTIONS[obj.ref.gk]) in obj.finalizers
        and name not in forced
        and (obj.ref.namespace or obj.ref not in context.ownership.awaited)
    }
    found = {use for use in _users(context, {ref.gk for ref in guarded}) if use[0] in guarded}
    for namespace in {ref.namespace for ref in guarded} - {""}:
        for pod in _staying(context, snapshot.bodies(Check.USERS, [kinds.POD], namespace)):
            # Even one that has finished holds a claim, but not one that was never scheduled.
            is_leaving = pod.terminating or _is_hook_run(context, pod)
            if pod.field("spec", "nodeName") and not is_leaving:
                used = {use.ref for use in workloads.uses(pod)} & guarded
                held = (ref for ref in used if ref.gk == kinds.CLAIM or not pod.finished)
                found.update((ref, workloads.top(snapshot, pod).ref) for ref in held)
    return found


def _staying(context: PlanContext, objects: list[Obj]) -> list[Obj]:
    return [obj for obj in objects if obj.ref not in context.reach]


def _live_workloads(context: PlanContext, namespace: str) -> Iterator[Obj]:
    """Pods count as well as templates: one that was rolled out earlier may use other things."""
    snapshot = context.snapshot
    for obj in _staying(context, snapshot.bodies(Check.USERS, kinds.WORKLOADS, namespace)):
        current = obj.ref.gk == kinds.POD or workloads.is_top(snapshot, obj)
        leaving = obj.terminating or obj.finished or obj.ref in context.own_workloads
        if current and not leaving and not _is_hook_run(context, obj):
            yield obj


def _is_hook_run(context: PlanContext, workload: Obj) -> bool:
    top = workloads.top(context.snapshot, workload).ref
    return top in context.selection.hooks and top.gk in (kinds.JOB, kinds.POD)


def _by_workloads(context: PlanContext) -> Iterator[Use]:
    namespaces = {obj.ref.namespace for obj in context.reach.of(*workloads.LOCAL_PARTS)}
    for namespace in [""] if context.reach.of(*workloads.CLUSTER_PARTS) else namespaces:
        for workload in _live_workloads(context, namespace):
            for use in workloads.uses(workload):
                if use.ref in context.reach and not use.optional:
                    yield use.ref, workloads.top(context.snapshot, workload).ref
    # What was installed for a workload that is kept includes its RBAC.
    for ref in filter(
        workloads.is_workload, context.reach.kept.keys() & context.reach.picks.keys()
    ):
        rights = (part for part in context.needed_by(ref) if part.group == kinds.RBAC_GROUP)
        yield from ((part, ref) for part in rights)


def _by_bindings(context: PlanContext) -> Iterator[Use]:
    """Workloads that stay, and lose rights over more than the kinds that go."""
    reach = context.reach
    planned = reach.focus.shown if reach.focus else reach.entries
    going = {ref.name.partition(".")[2] for ref in planned if ref.gk == kinds.CRD}
    for subject, parts in context.rbac_by_subject.items():
        if not subject.name or reach.goes(subject):
            continue
        objects = context.snapshot.detailed(
            Check.USERS, map(context.snapshot.by_ref.__getitem__, parts)
        )
        bindings = [obj for obj in objects if obj.ref.gk in kinds.BINDINGS]
        rules = {b.ref: context.rbac.rules(b) for b in bindings if _is_shared(context, b, subject)}
        if not bindings and _is_bound_by_others(context, subject, parts):
            own = (role for role in objects if not any("aggregate" in key for key in role.labels))
            rules = {role.ref: role.each("rules") for role in own}
        for part in (ref for ref in rules if set(values_at(rules[ref], "apiGroups")) - going):
            for user in context.controllers.running_as(subject):
                # A workload that goes can leave its Pods behind.
                stays = _staying(context, workloads.family(context.snapshot, user))
                if stays and user.ref not in context.own_workloads:
                    yield part, user.ref


def _is_bound_by_others(context: PlanContext, subject: Ref, roles: set[Ref]) -> bool:
    return any(
        subject in rbac.accounts(binding)
        and not context.reach.goes(binding.ref)
        and not roles.isdisjoint(context.rbac.roles(binding))
        for gk in kinds.BINDINGS
        for binding in context.snapshot.known(gk)
    )


def _is_shared(context: PlanContext, binding: Obj, subject: Ref) -> bool:
    """Whether a binding that goes also serves another installation, and is not just revoked."""
    ours = {
        *map(workloads.account, context.workloads),
        *(a.ref for a in context.reach.of(kinds.ACCOUNT)),
    }
    if subject in ours or context.reach.goes(kinds.namespace_ref(binding.ref.namespace)):
        return False
    is_namesake = any(subject.name == account.name for account in ours)
    is_wide = bool(ours) and not binding.ref.namespace
    is_kept = subject in context.reach.kept
    return is_wide or is_namesake or is_kept or not ours.isdisjoint(rbac.accounts(binding))


def _by_class_controllers(context: PlanContext) -> Iterator[Use]:
    """Keeping an IngressClass, say, is of no use to its Ingresses without its controller."""
    snapshot = context.snapshot
    for gk, (_, written) in CLASSES.items():
        if any(grant.explicit for _, grant in context.grantees(written, "")):
            classes = snapshot.bodies(Check.USERS, [gk])
            serving = {obj.ref: refs for obj in classes if (refs := context.last_controllers(obj))}
            for part, user in _users(context, {gk} if serving else set()):
                yield from ((controller, user) for controller in serving.get(part, ()))


def _users(context: PlanContext, gks: set[GroupKind]) -> Iterator[Use]:
    """Claims, volumes, Ingresses and Gateways that stay, with their parts of these kinds."""
    users = {user for user, _, part in infrastructure.FIELDS if part in gks}
    for obj in _staying(context, context.snapshot.bodies(Check.USERS, users)):
        if obj.field("status", "phase") not in ("Released", "Available"):
            yield from ((part, obj.ref) for part in infrastructure.parts(obj))


def _by_storage(context: PlanContext) -> Iterator[Use]:
    # A volume goes with its claim, so a plan with claims alone need not read every other claim.
    going = {ref.gk for ref in context.reach.entries if ref not in context.ownership.awaited}
    yield from (use for use in _users(context, going) if use[0] in context.reach)


def _by_drivers(context: PlanContext) -> Iterator[Use]:
    drivers = context.provisioners
    for volume in _staying(
        context, context.snapshot.bodies(Check.USERS, [kinds.VOLUME]) if drivers else []
    ):
        name = infrastructure.provisioner(volume)
        phase = volume.field("status", "phase")
        reclaimed = volume.field("spec", "persistentVolumeReclaimPolicy") == "Delete"
        if name and (phase == "Bound" or (phase == "Released" and reclaimed)):
            yield from ((d.ref, volume.ref) for d in drivers if infrastructure.mentions(d, name))


def _by_registrations(context: PlanContext) -> Iterator[Use]:
    snapshot, reach = context.snapshot, context.reach
    namespaces = {obj.ref.namespace for obj in (*context.workloads, *reach.of(kinds.SERVICE))}
    if not namespaces:
        return
    callers = snapshot.bodies(Check.USERS, kinds.REGISTRATIONS) + registrations.converted_crds(
        snapshot
    )
    for caller in _staying(context, callers):
        for service in registrations.services(caller):
            if service and service in reach:
                yield service, caller.ref
            elif service and service.namespace in namespaces:
                behind = [workload.ref for workload in registrations.backends(snapshot, service)]
                if behind and all(ref in reach for ref in behind):
                    yield min(behind), caller.ref


def _by_pod_network(context: PlanContext) -> Iterator[Use]:
    plugins = [w.ref for w in context.workloads if infrastructure.is_network_plugin(w)]
    for workload in _live_workloads(context, "") if plugins else ():
        if workload.ref.gk == kinds.POD and infrastructure.is_on_pod_network(workload):
            yield plugins[0], workloads.top(context.snapshot, workload).ref


def _by_sidecars(context: PlanContext) -> Iterator[Use]:
    """Pods that one of the plan's webhooks may have rewritten, and that call its Services."""
    snapshot, pod_kind = context.snapshot, context.snapshot.catalog.get(kinds.POD)
    injectors = [
        webhook
        for config in context.going(kinds.MUTATING_WEBHOOKS)
        for webhook in registrations.webhooks(config)
        if pod_kind and webhook.covers(pod_kind, "CREATE")
    ]
    services = {service.ref for service in context.reach.of(kinds.SERVICE)}
    for pod in _live_workloads(context, "") if injectors and services else ():
        called = infrastructure.called_services(pod) & services if pod.ref.gk == kinds.POD else ()
        if called and any(webhook.selects(snapshot, pod) for webhook in injectors):
            yield from ((service, workloads.top(snapshot, pod).ref) for service in called)
