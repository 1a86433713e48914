"""An admission policy goes on guarding until what it guards has gone."""

from collections.abc import Iterator

from teardown.analysis import registrations
from teardown.model import kinds
from teardown.model.objects import Obj, selects
from teardown.model.refs import Ref
from teardown.model.snapshot import Check
from teardown.planner.context import PlanContext
from teardown.planner.findings import Finding, Need, Strength


def guarded_before_policies(context: PlanContext) -> Iterator[Finding]:
    for policy in context.going(kinds.POLICY):
        yield Need(_guarded(context, policy), [policy.ref], "after what it guards", Strength.GUARD)
    for binding in context.going(kinds.POLICY_BINDING):
        bound = context.snapshot.get(
            Check.ORDER, Ref(*kinds.POLICY, "", binding.field("spec", "policyName"))
        )
        if bound:
            parameters = _parameters(context, bound, binding)
            first = _guarded(context, bound) - parameters
            yield Need(first, [binding.ref], "after what it guards", Strength.GUARD)
            # Without its parameters, a binding denies everything or nothing.
            yield Need([binding.ref], parameters, "after the policy that reads it", Strength.GUARD)


def _guarded(context: PlanContext, policy: Obj) -> set[Ref]:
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
