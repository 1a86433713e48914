"""Webhooks, policies, APIServices and converters outlast what they guard, unless they are dead."""

from collections.abc import Iterator

from teardown.analysis import registrations, workloads
from teardown.analysis.graphs import closure
from teardown.model import kinds
from teardown.model.actions import Patch
from teardown.model.objects import Obj, selects
from teardown.model.refs import Ref
from teardown.model.snapshot import Check, Failed
from teardown.planner.context import PlanContext
from teardown.planner.findings import Finding, Need, Strength, Task


def guarded_before_guards(context: PlanContext) -> Iterator[Finding]:
    for registration in context.going(*kinds.REGISTRATIONS):
        guarded = _guarded(context, registration)
        if registrations.is_dead(context.snapshot, registration):
            # Nothing that the plan does to a namespace can finish while discovery fails.
            stalled = (
                context.reach.of(kinds.NAMESPACE)
                if registration.ref.gk == kinds.API_SERVICE
                else []
            )
            then = [*guarded, *(obj.ref for obj in stalled)]
            kind = "APIService" if registration.ref.gk == kinds.API_SERVICE else "webhook"
            yield Need([registration.ref], then, f"after a dead {kind}", Strength.INDIRECT)
        else:
            first = guarded - _own_parts(context, registration)
            yield Need(first, [registration.ref], "after what it guards or serves", Strength.GUARD)


def callers_before_backends(context: PlanContext) -> Iterator[Finding]:
    for caller in context.going(*kinds.REGISTRATIONS, kinds.CRD):
        reason = (
            f"after the {'CRD' if caller.ref.gk == kinds.CRD else 'registration'} that calls it"
        )
        namespaces = [kinds.namespace_ref(s.namespace) for s in registrations.services(caller) if s]
        yield Need(
            [caller.ref], [*_backend(context, caller), *namespaces], reason, Strength.INDIRECT
        )


def dead_converters(context: PlanContext) -> Iterator[Finding]:
    for crd in context.going(kinds.CRD):
        if not registrations.services(crd):
            continue
        kind = context.snapshot.catalog.defined_by(crd.ref)
        failure = context.snapshot.unlisted(kind.gk, "") if kind else None
        if isinstance(failure, Failed) and failure.dead_converter:
            # The server cannot read its own objects back, so it could never finish the CRD.
            change = {"spec": {"conversion": {"strategy": "None", "webhook": None}}}
            patch = Patch(change, items=context.items([crd.ref]))
            task = Task(
                f"unconvert {crd.ref.name}", f"Turn off the dead converter of {crd.ref}", patch
            )
            yield task
            yield Need([task.ref], [crd.ref], "after its converter is turned off")
        if failure or registrations.is_dead(context.snapshot, crd):
            # Namespaces are emptied at the preferred version, which needs the converter.
            namespaces = [obj.ref for obj in context.reach.of(kinds.NAMESPACE)]
            yield Need([crd.ref], namespaces, "after a CRD with a dead converter", Strength.GUESS)


def _guarded(context: PlanContext, registration: Obj) -> set[Ref]:
    webhooks = registrations.webhooks(registration)
    group = registration.field("spec", "group")
    return {
        obj.ref
        for gk in context.reach.kinds()
        if (kind := context.snapshot.catalog.get(gk))
        and (gk[0] == group or any(hook.covers(kind, "DELETE", "UPDATE") for hook in webhooks))
        for obj in context.reach.of(gk)
    }


def _backend(context: PlanContext, caller: Obj) -> set[Ref]:
    services = {service for service in registrations.services(caller) if service}
    behind = (w.ref for s in services for w in registrations.backends(context.snapshot, s))
    return {*services, *behind}


def _own_parts(context: PlanContext, registration: Obj) -> set[Ref]:
    """What can only go after the backend, and so cannot also go before its registration."""
    snapshot = context.snapshot

    def later(ref: Ref) -> Iterator[Ref]:
        obj = context.reach.entries[ref].obj
        kind = snapshot.catalog.get(ref.gk)
        found = {kinds.namespace_ref(ref.namespace), *context.ownership.roots(ref)}
        found.update((d.ref for d in snapshot.dependents(obj)), [kind.crd] if kind else [])
        if workloads.is_workload(ref):
            found |= context.parts(obj)
        return filter(context.reach.__contains__, found)

    return closure(filter(context.reach.__contains__, _backend(context, registration)), later)


def guarded_before_policies(context: PlanContext) -> Iterator[Finding]:
    for policy in context.going(kinds.POLICY):
        yield Need(
            _guarded_by_policy(context, policy),
            [policy.ref],
            "after what it guards",
            Strength.GUARD,
        )
    for binding in context.going(kinds.POLICY_BINDING):
        bound = context.snapshot.get(
            Check.ORDER, Ref(*kinds.POLICY, "", binding.field("spec", "policyName"))
        )
        if bound:
            parameters = _parameters(context, bound, binding)
            first = _guarded_by_policy(context, bound) - parameters
            yield Need(first, [binding.ref], "after what it guards", Strength.GUARD)
            # Without its parameters, a binding denies everything or nothing.
            yield Need([binding.ref], parameters, "after the policy that reads it", Strength.GUARD)


def _guarded_by_policy(context: PlanContext, policy: Obj) -> set[Ref]:
    rules = policy.each("spec", "matchConstraints", "resourceRules")
    return {
        obj.ref
        for gk in context.reach.kinds()
        if (kind := context.snapshot.catalog.get(gk))
        and registrations.rules_cover(rules, kind, "DELETE")
        for obj in context.reach.of(gk)
    }


def _parameters(context: PlanContext, policy: Obj, binding: Obj) -> set[Ref]:
    group = (policy.field("spec", "paramKind", "apiVersion") or "").rpartition("/")[0]
    wanted = binding.field("spec", "paramRef")
    return {
        obj.ref
        for obj in context.reach.of((group, policy.field("spec", "paramKind", "kind")))
        if wanted
        and wanted.get("name") in (None, obj.ref.name)
        and wanted.get("namespace") in (None, obj.ref.namespace)
        and selects(wanted.get("selector"), obj.labels)
    }
