"""Objects that bear an app's mark, and that the app does not list.

A mark alone is too weak to delete by: operators copy labels, and apps can share a name.
"""

from collections import defaultdict
from collections.abc import Iterator

from teardown.analysis.provenance import is_cluster_made
from teardown.model import words
from teardown.model.objects import Obj
from teardown.model.plan import Risk
from teardown.model.refs import Ref
from teardown.model.risks import RiskName
from teardown.model.snapshot import Check
from teardown.planner.context import PlanContext
from teardown.planner.findings import Finding, Note
from teardown.planner.rules.risks.common import chains, keep
from teardown.targets.gitops.tool import LEAVE_CONTENTS, App, Tool


def unlisted_contents(context: PlanContext, apps: list[App]) -> Iterator[Finding]:
    if any(app.contents is None for app in apps):  # Then only marks tell what it deployed.
        for kind in context.snapshot.catalog.stored():
            context.snapshot.objects(Check.TARGET, kind.gk)
    marked = {tool: _staying_by_mark(context, tool) for tool in {app.tool for app in apps}}
    for app in apps:
        refs = [ref for mark in app.tool.marks_of(app.obj) for ref in marked[app.tool][mark]]
        if not refs:
            continue
        what, them = words.describe(refs), words.agree(refs, "it", "them")
        if app.contents is None:
            yield Risk(
                RiskName.UNLISTED,
                f"{app.obj.ref} does not say what it deployed, but its mark is on {what}. "
                f"Let it reconcile first, or add {them} to the target.",
                chains(context, refs),
                (LEAVE_CONTENTS, keep(context, f"Leave {them}", refs)),
            )
        else:
            yield Note(f"{app.obj.ref} does not list {what}, so its mark does not remove {them}.")


def _staying_by_mark(context: PlanContext, tool: Tool) -> dict[object, list[Ref]]:
    found: dict[object, list[Ref]] = defaultdict(list)
    for obj in list(context.snapshot.by_ref.values()):
        if (mark := tool.mark_on(obj)) and _is_overlooked(context, obj):
            found[mark].append(obj.ref)
    return found


def _is_overlooked(context: PlanContext, obj: Obj) -> bool:
    reach = context.reach
    if obj.ref in reach or obj.ref in reach.kept or obj.owners or is_cluster_made(obj):
        return False
    return not reach.keep_policy.keep_reason(obj)
