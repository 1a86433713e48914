"""Apps are paused first and deleted last.

Paused, an app neither restores its contents nor races their order. Until it goes, it is the
record from which a rerun finds them.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import pairwise

from teardown.analysis import workloads
from teardown.analysis.controllers import named
from teardown.analysis.graphs import closure
from teardown.analysis.provenance import is_cluster_made
from teardown.analysis.references import References
from teardown.model import kinds, words
from teardown.model.actions import Patch, RemoveFinalizers, Wait
from teardown.model.conventions import custom_finalizers
from teardown.model.objects import Obj
from teardown.model.plan import Risk
from teardown.model.refs import Ref
from teardown.model.risks import RiskName
from teardown.model.snapshot import Check, Unseen
from teardown.planner.context import PlanContext
from teardown.planner.findings import Finding, First, Last, Need, Note, Strength, Task
from teardown.planner.rules.needs.containment import RECORDS
from teardown.planner.rules.risks.common import chains, keep
from teardown.targets.gitops.tool import LEAVE_CONTENTS, App, Tool


def removal_of_apps(selected: Mapping[Ref, App], context: PlanContext) -> Iterator[Finding]:
    apps = [app for ref, app in sorted(selected.items()) if ref in context.reach]
    tasks = [task for tier in _outermost_first(apps) for task in _pausing(context, tier)]
    yield from tasks
    for earlier, later in pairwise(tasks):
        yield Need([earlier.ref], [later.ref], "after the step before")
    yield First([task.ref for task in tasks], "after its app is paused")
    for app in apps:
        yield from _objections(context, app)
        contents = context.families(ref for ref in app.contents or () if ref in context.reach)
        yield Need(contents - {app.obj.ref}, [app.obj.ref], "after its contents", Strength.HINT)
    if not context.options.orphan:
        yield from unlisted_contents(context, apps)
    # An app that deployed its own controller or CRD has to go while those remain.
    if last := [app.obj.ref for app in apps if not _takes_its_tool(context, app)]:
        yield Last(_with_needs(context, last), RECORDS, "after its contents are verified")


def _outermost_first(apps: list[App]) -> list[list[App]]:
    """An app would undo the pausing of those that it deployed."""
    parents: dict[Ref, list[Ref]] = defaultdict(list)
    for app in apps:
        for ref in app.contents or ():
            parents[ref].append(app.obj.ref)
    tiers: dict[tuple[int, tuple[str, str]], list[App]] = defaultdict(list)
    for app in apps:
        tiers[len(closure([app.obj.ref], parents.__getitem__)), app.tool.gk].append(app)
    return [tiers[key] for key in sorted(tiers)]


def _running(context: PlanContext, tool: Tool) -> list[Ref] | None:
    found = named(context.snapshot, tool.controller)
    if isinstance(found, Unseen):
        return None
    return [obj.ref for obj in found if workloads.is_running(context.snapshot, obj)]


def _pausing(context: PlanContext, apps: list[App]) -> Iterator[Task]:
    tool = apps[0].tool
    if active := [app.obj for app in apps if not tool.is_paused(app.obj)]:
        refs, token = [obj.ref for obj in active], f"teardown-{active[0].resource_version}"
        what = words.describe(refs)
        patch = Patch(tool.pause(token), items=context.items(refs))
        yield Task(f"pause {refs[0]}", f"Pause {what}", patch)
        pending = tuple(s for o in active if not o.terminating for s in tool.unanswered(o, token))
        if pending and (controllers := _running(context, tool)):
            title = f"Wait until {controllers[0].name} has let go of {what}"
            yield Task(f"paused {refs[0]}", title, Wait(pending, controllers=tuple(controllers)))
    for app in apps:
        if names := tool.finalizers_in_the_way(context.options, app.obj):
            title = f"Clear {words.some(names)} from {app.obj.ref}, to do only what is shown here"
            release = RemoveFinalizers(tuple(names), items=context.items([app.obj.ref]))
            yield Task(f"disarm {app.obj.ref}", title, release)


def _objections(context: PlanContext, app: App) -> Iterator[Finding]:
    ref = app.obj.ref
    if app.remote:
        yield Risk(
            RiskName.OTHER_CLUSTER,
            f"{ref} deploys to another cluster ({app.remote}), where its contents can be "
            "neither ordered nor verified. Delete it with its own tool.",
            chains(context, [ref]),
            (keep(context, "Leave it", [ref]),),
        )
    elif context.options.orphan:
        yield Note(f"What {ref} deployed stays, since --cascade is orphan.")
    yield from app.tool.objections(context, app.obj)
    held = {*custom_finalizers(app.obj)} - {
        *app.tool.finalizers_in_the_way(context.options, app.obj)
    }
    if held and not context.options.strip_finalizers and _running(context, app.tool) == []:
        yield Note(
            f"No {app.tool.controller} is running to clear the finalizers of its apps. "
            "Their contents will go, but the apps themselves need --strip-finalizers."
        )


def _takes_its_tool(context: PlanContext, app: App) -> bool:
    found = named(context.snapshot, app.tool.controller)
    controllers = [] if isinstance(found, Unseen) else found
    parts = [context.snapshot.catalog.kinds[app.tool.gk].crd, *(obj.ref for obj in controllers)]
    return any(ref in context.reach for ref in parts)


def _with_needs(context: PlanContext, apps: list[Ref]) -> set[Ref]:
    """Adds what has to outlast the apps, such as a project or a namespace."""
    entries = context.reach.entries
    references = References(ref for ref in entries if ref.gk != kinds.NAMESPACE)

    def needs(ref: Ref) -> set[Ref]:
        found = {kinds.namespace_ref(ref.namespace)} & entries.keys()
        if kinds.is_custom(ref.group):
            found |= references.referred_to_by(
                context.snapshot.detailed(Check.ORDER, [entries[ref].obj])[0]
            )
        return found

    return closure(apps, needs)


def unlisted_contents(context: PlanContext, apps: list[App]) -> Iterator[Finding]:
    """A mark alone is too weak to delete by: operators copy labels, and apps can share a name."""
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
