"""The `managed` risk: something outside the plan would put an object back."""

from collections import defaultdict
from collections.abc import Iterator

from teardown.analysis.controllers import named
from teardown.model import words
from teardown.model.plan import Remedy, Risk
from teardown.model.refs import Ref
from teardown.model.risks import RiskName
from teardown.model.snapshot import Unseen
from teardown.planner.context import PlanContext
from teardown.planner.findings import Finding, Need, Note, Strength
from teardown.planner.rules.risks.common import allow, chains, keep
from teardown.targets.gitops import argo_cd, flux
from teardown.targets.managers import Manager
from teardown.targets.olm import restoring

# Each reads an object's own marks first, and asks the cluster only if it has some.
_FINDERS = (flux.managers, argo_cd.managers, restoring.managers)
_ADDON_MODE = "addonmanager.kubernetes.io/mode"


def managed(context: PlanContext) -> Iterator[Finding]:
    found: dict[Manager, list[Ref]] = defaultdict(list)
    for find in _FINDERS:
        for manager, ref in find(context):
            found[manager].append(ref)
    objects = (entry.obj for entry in context.reach.entries.values())
    if refs := [obj.ref for obj in objects if _ADDON_MODE in obj.labels and not obj.owners]:
        yield _risk(context, "The cluster's add-on manager would", refs)
    for manager, refs in found.items():
        if manager.ref in context.reach:
            yield Need([manager.ref], refs, "after what would put it back", Strength.HINT)
            continue
        controllers = named(context.snapshot, manager.controller)
        if isinstance(controllers, Unseen) or any(
            obj.ref not in context.reach and obj.field("spec", "replicas") != 0
            for obj in controllers
        ):
            verb = (
                "could not be read, and may" if manager.unread else "is not in the plan, and would"
            )
            remedy = Remedy(f"Remove the {manager.ref.kind} too", manager.target)
            yield _risk(context, f"{manager.ref} {verb}", refs, remedy)
        elif not any(obj.ref in context.reach for obj in controllers):
            yield Note(
                f"{manager.ref} would put {words.describe(refs)} back, "
                f"but no {manager.controller} runs in this cluster."
            )


def _risk(context: PlanContext, who: str, refs: list[Ref], *first: Remedy) -> Risk:
    them = words.agree(refs, "it", "them")
    remedies = (
        *first,
        allow(f"Delete {them} anyway", RiskName.MANAGED),
        keep(context, f"Leave {them}", refs),
    )
    summary = f"{who} put {words.describe(refs)} back."
    return Risk(RiskName.MANAGED, summary, chains(context, refs), remedies)
