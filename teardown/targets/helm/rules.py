"""A release's rules: where its hooks and records go among the steps, and whose its CRDs are."""

from collections.abc import Collection, Iterable, Iterator

from msgspec.structs import replace

from teardown.analysis import workloads
from teardown.model import kinds, words
from teardown.model.actions import Hook, Run
from teardown.model.objects import Obj
from teardown.model.plan import Risk
from teardown.model.refs import Ref
from teardown.model.risks import RiskName
from teardown.model.snapshot import Check
from teardown.planner.context import PlanContext
from teardown.planner.findings import Finding, Need, Note, Strength, Task
from teardown.planner.rules.risks.common import allow, keep
from teardown.targets.helm.contents import POST_DELETE, PRE_DELETE, Release

_SWEEP, _UNMOUNT = "sweep", "unmount"
_RUNS = (kinds.JOB, kinds.POD)


class Uninstall:
    """The rule for one release."""

    def __init__(self, release: Release) -> None:
        self.release = release

    def __call__(self, context: PlanContext) -> Iterator[Finding]:
        yield from self._newest_record_last(context)
        yield from self._notes(context)
        tasks = self.tasks(context)
        yield from tasks.values()
        yield from _missing_parts(context, tasks.values())
        yield from self._claims_freed(context)
        others = [r for r in context.selection.rules if isinstance(r, Uninstall) and r is not self]
        if not (tasks or others):
            return
        own = self._objects(context)
        users = self._outside_instances(context, own)
        for other in others:
            if not users.isdisjoint(theirs := other._objects(context)):
                steps = [task.ref for task in other.tasks(context).values()]
                reason = f"after release {other.release}, which uses its kinds"
                yield Need(steps, own, reason, Strength.HINT)
                users |= {*steps, *(ref for ref in theirs if ref.gk != kinds.NAMESPACE)}
        yield from self._around_hooks(context, tasks, own, users)

    def _around_hooks(
        self, context: PlanContext, tasks: dict[str, Task], own: set[Ref], users: set[Ref]
    ) -> Iterator[Finding]:
        steps = [task.ref for task in tasks.values()]
        for index, step in enumerate(steps):
            yield Need(steps[:index], [step], "after the earlier hooks")
        if first := tasks.get(PRE_DELETE):
            # Such a hook often stops the controller, or refuses while instances remain.
            yield Need(users, [first.ref], "after what uses the release", Strength.GUESS)
            roots = context.ownership.roots
            rest = [ref for ref in context.reach.entries if users.isdisjoint(roots(ref))]
            yield Need([first.ref], rest, "after the pre-delete hooks")
        held = _with_descendants(context, self._delete_hooks())
        held |= {kinds.namespace_ref(self.release.record.ref.namespace)}
        if last := tasks.get(POST_DELETE):
            held |= _needed_by(context, self.release.hooks(POST_DELETE))
            first_gone = (own | users) - held
            yield Need(first_gone, [last.ref], "after the release's objects", Strength.INDIRECT)
            yield Need([last.ref], held, "after the post-delete hooks")

    def _claims_freed(self, context: PlanContext) -> Iterator[Finding]:
        """Even a finished Pod holds its claim, so what earlier hooks left has to go first."""
        release = self.release
        to_run = {} if context.options.no_hooks else self._delete_hooks()
        left = [ref for ref in release.all_hooks if ref.gk in _RUNS and ref not in to_run]
        holders = {
            ref: claims
            for ref in (sorted(left) if context.reach.of(kinds.CLAIM) else ())
            if ref not in context.reach
            and (obj := context.snapshot.get(Check.ORDER, ref))
            and not context.reach.keep_policy.keep_reason(obj)
            and (claims := _planned_claims(context, obj))
        }
        if holders:
            title = f"Remove what the hooks of {release} left: {words.describe(holders)}"
            task = Task(_task_name(release, _UNMOUNT), title, Run((), leftovers=tuple(holders)))
            yield task
            yield Need([pre_delete_step(release)], [task.ref], "after the pre-delete hooks")
            yield Need([task.ref], set().union(*holders.values()), "after the hooks that mount it")

    def _delete_hooks(self) -> dict[Ref, Hook]:
        return {h.ref: h for event in (PRE_DELETE, POST_DELETE) for h in self.release.hooks(event)}

    def _objects(self, context: PlanContext) -> set[Ref]:
        """The plan's objects that go because the release lists them, or something above them."""
        listed, reach = self.release.objects, context.reach
        going = reach.entries.keys() - context.selection.records
        return {ref for ref in going if reach.chain(ref)[0] in listed}

    def _outside_instances(self, context: PlanContext, own: set[Ref]) -> set[Ref]:
        """The plan's instances of the release's CRDs that the release neither lists nor made."""
        catalog, reach = context.snapshot.catalog, context.reach
        return {
            obj.ref
            for obj in reach.of(*context.custom_kinds)
            if obj.ref not in self.release.objects
            and (obj.ref not in own or context.ownership.roots(obj.ref) == {obj.ref})
            and obj.ref not in context.ownership.awaited
            and obj.ref not in context.selection.hooks
            and catalog.kinds[obj.ref.gk].crd in self.release.crds
        }

    def tasks(self, context: PlanContext) -> dict[str, Task]:
        """In the order in which they run."""
        release, tasks = self.release, {}
        if context.options.no_hooks:
            return {}
        for event in (PRE_DELETE, POST_DELETE):
            hooks = [_letting_go(context, h) for h in release.hooks(event) if _can_run(context, h)]
            title = f"Run {event} hooks of {release}: {', '.join(map(_describe, hooks))}"
            if done := release.has_run(event):
                is_absent = context.snapshot.is_absent
                hooks = [h for h in hooks if h.delete_on_success and not is_absent(h.ref)]
                title = f"Clear the finished {event} hooks of {release}"
            if hooks:
                record = context.items([release.record.ref])
                action = Run(tuple(hooks), event, done, secrets=release.secrets, items=record)
                tasks[event] = Task(_task_name(release, event), title, action)
        if leftovers := self._leftovers(context):
            title = f"Remove what the hooks of {release} leave: {words.describe(leftovers)}"
            action = Run((), leftovers=tuple(leftovers))
            tasks[_SWEEP] = Task(_task_name(release, _SWEEP), title, action)
        return tasks

    def _leftovers(self, context: PlanContext) -> list[Ref]:
        return [
            ref
            for ref, hook in self._delete_hooks().items()
            if hook.replace
            and not hook.delete_on_success
            and context.snapshot.catalog.get(ref.gk)
            and (context.options.purge or kinds.namespace_ref(ref.namespace) in context.reach)
        ]

    def _notes(self, context: PlanContext) -> Iterator[Note]:
        release = self.release
        for event in (PRE_DELETE, POST_DELETE):
            hooks = release.hooks(event)
            if hooks and release.has_run(event):
                yield Note(f"An earlier uninstall got past the {event} hooks of {release}.")
            elif hooks and context.options.no_hooks:
                yield Note(f"--no-hooks skips the {event} hooks of {release}.")
            elif skipped := [hook.ref for hook in hooks if not _can_run(context, hook)]:
                yield Note(
                    f"Skipping {event} hook {words.some(skipped)}: "
                    "its kind is no longer served, or its namespace is being deleted."
                )

    def _newest_record_last(self, context: PlanContext) -> Iterator[Need]:
        """It notes which hooks have run, and a rerun must not mistake an older one for it."""
        *older, newest = (record.ref for record in self.release.history)
        if newest not in context.ownership.awaited:
            yield Need(older, [newest], "after the older revisions")


def _missing_parts(context: PlanContext, tasks: Iterable[Task]) -> Iterator[Note]:
    """After a failed install, a hook's account or Secret may never have been made."""
    runs = (task.action for task in tasks if isinstance(task.action, Run))
    hooks = [hook for action in runs if not action.done for hook in action.hooks]
    made = {hook.ref for hook in hooks}
    for hook in (hook for hook in hooks if hook.ref.gk in _RUNS):
        wanted = {use.ref for use in workloads.uses(_as_object(hook)) if not use.optional} - made
        if missing := [ref for ref in sorted(wanted) if context.snapshot.is_absent(ref)]:
            yield Note(
                f"Hook {hook.ref} cannot start without {words.some(missing)}, which "
                f"{words.agree(missing, 'does', 'do')} not exist. --no-hooks skips the hooks."
            )


def _task_name(release: Release, event: str) -> str:
    return f"{release.record.ref} {event}"


def pre_delete_step(release: Release) -> Ref:
    return Task(_task_name(release, PRE_DELETE), "", Run(())).ref


def _can_run(context: PlanContext, hook: Hook) -> bool:
    namespace = context.snapshot.by_ref.get(kinds.namespace_ref(hook.ref.namespace))
    return bool(context.snapshot.catalog.get(hook.ref.gk)) and not (
        namespace and namespace.terminating
    )


def _as_object(hook: Hook) -> Obj:
    return Obj(hook.ref, "", body=hook.manifest.content)


def _planned_claims(context: PlanContext, workload: Obj) -> set[Ref]:
    used = (use.ref for use in workloads.uses(workload))
    return {ref for ref in used if ref.gk == kinds.CLAIM and ref in context.reach}


def _letting_go(context: PlanContext, hook: Hook) -> Hook:
    """Whatever its policy, a hook cannot stay if its Pod would hold a claim that is to go."""
    holds = hook.ref.gk in _RUNS and _planned_claims(context, _as_object(hook))
    return replace(hook, delete_on_success=True) if holds else hook


def _describe(hook: Hook) -> str:
    images = f" ({', '.join(hook.images)})" if hook.images else ""
    return f"{hook.ref.kind} {hook.ref.name}{images}"


def _with_descendants(context: PlanContext, refs: Collection[Ref]) -> set[Ref]:
    roots = context.ownership.roots
    return {ref for ref in context.reach.entries if not roots(ref).isdisjoint(refs)}


def _needed_by(context: PlanContext, hooks: Iterable[Hook]) -> set[Ref]:
    needed = set()
    for hook in hooks:
        needed.add(kinds.namespace_ref(hook.ref.namespace))
        if kind := context.snapshot.catalog.get(hook.ref.gk):
            needed.add(kind.crd)
        if workloads.is_workload(hook.ref):
            needed |= context.parts(_as_object(hook))
    return needed


def shared_crds(crds: set[Ref], context: PlanContext) -> Iterator[Finding]:
    """Helm puts no owner on those of crds/, so every release of a chart counts on the same ones."""
    defined = (context.snapshot.catalog.defined_by(crd) for crd in crds if crd in context.reach)
    uses = {
        (kind.crd, candidate.workload.ref)
        for kind in filter(None, defined)
        for candidate in context.controllers.of_kind(kind.gk)
        if candidate.workload.ref not in context.reach
    }
    if uses:
        needed, users = ({use[side] for use in uses} for side in (0, 1))
        yield Risk(
            RiskName.IN_USE,
            f"{words.describe(users)} {words.agree(users, 'stays and serves', 'stay and serve')} "
            f"{words.describe(needed)}, which crds/ may have installed for another release too.",
            tuple(sorted(uses)),
            (
                allow(f"Break {words.agree(users, 'it', 'them')}", RiskName.IN_USE),
                keep(context, f"Leave {words.agree(needed, 'the CRD', 'the CRDs')}", needed),
            ),
        )
