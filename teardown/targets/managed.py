"""The `managed` risk: something outside the plan would put an object back."""

from collections import defaultdict
from collections.abc import Iterator

from teardown.model import words
from teardown.model.plan import Remedy, Risk
from teardown.model.refs import Ref
from teardown.planner.context import PlanContext
from teardown.planner.findings import Finding, Need, Note, Strength
from teardown.planner.rules.risks.common import allow, chains, keep
from teardown.targets.gitops import argo_cd, flux
from teardown.targets.managers import Manager, controllers_called
from teardown.targets.olm import restoring

# Each reads an object's own marks first, and asks the cluster only if it has some.
_FINDERS = (flux.managers, argo_cd.managers, restoring.managers)


def managed(context: PlanContext) -> Iterator[Finding]:
    found: dict[Manager, list[Ref]] = defaultdict(list)
    for find in _FINDERS:
        for manager, ref in find(context):
            found[manager].append(ref)
    for manager, refs in found.items():
        if manager.ref in context.reach:
            yield Need([manager.ref], refs, "after what would put it back", Strength.HINT)
            continue
        controllers = controllers_called(context.snapshot, manager.controller)
        if controllers is None or any(
            obj.ref not in context.reach and obj.field("spec", "replicas") != 0
            for obj in controllers
        ):
            yield _risk(context, manager, refs)
        elif not any(obj.ref in context.reach for obj in controllers):
            yield Note(
                f"{manager.ref} would put {words.describe(refs)} back, "
                f"but no {manager.controller} runs in this cluster."
            )


def _risk(context: PlanContext, manager: Manager, refs: list[Ref]) -> Risk:
    them, what = words.agree(refs, "it", "them"), words.describe(refs)
    summary = f"{manager.ref} is not in the plan, and would put {what} back."
    if manager.unread:
        summary = f"{manager.ref} could not be read, and may put {what} back."
    remedies = (
        Remedy(f"Remove the {manager.ref.kind} too", manager.target),
        allow(f"Delete {them} anyway", "managed"),
        keep(context, f"Leave {them}", refs),
    )
    return Risk("managed", summary, chains(context, refs), remedies)
