"""Runs hooks in turn, in a way that a rerun or a second run can join.

The record notes when a phase has succeeded, and counts its failures. Each object that a hook
makes is stamped with that count, so runs share an attempt, and a retry starts afresh.
"""

from functools import partial

from msgspec.structs import replace

from teardown.cluster.errors import ApiError
from teardown.diagnose.commands import kubectl
from teardown.model import kinds
from teardown.model.actions import Hook, Mode, Run
from teardown.model.causes import Cause, Code
from teardown.model.conventions import HELM_HOOK, HOOK_ATTEMPT, phase_done
from teardown.model.objects import Json, Obj
from teardown.model.plan import Step
from teardown.run.actions import hook_outcome
from teardown.run.masking import masked, mounted_values
from teardown.run.removal import Remover
from teardown.run.state import Blocked, RunState
from teardown.run.writing import Admission, Editor

_SKIP_ADVICE = "--no-hooks goes on without the hooks, and without whatever they clean up."


class _Overtaken(Exception):
    """Another run has finished the phase."""


class Hooks:
    """Runs one phase of hooks, and clears up after them."""

    def __init__(self, run: RunState, remover: Remover, admission: Admission, step: Step) -> None:
        self._run = run
        self._remover = remover
        self._admission = admission
        self._step = step

    async def run_all(self, action: Run) -> None:
        progress = _Progress(self._run, Editor(self._run, self._admission), action)
        try:
            if not action.done:
                await self._attempt(action.hooks, progress)
        except _Overtaken:
            pass
        except Blocked as error:
            secrets = action.secrets.content["values"] if action.secrets else []
            secrets = [*secrets, *await mounted_values(self._run.api, action.hooks)]
            advice = _SKIP_ADVICE if action.phase else ""
            causes = (replace(cause, warning=advice or cause.warning) for cause in error.causes)
            raise Blocked(*(masked(cause, secrets) for cause in causes)) from None
        await self._clean_up([hook for hook in action.hooks if hook.delete_on_success], progress)
        for ref in reversed(action.leftovers):
            if (obj := await self._run.api.get(ref)) and self._is_disposable(obj):
                await self._remove(obj)

    async def _attempt(self, hooks: tuple[Hook, ...], progress: "_Progress") -> None:
        for index, hook in enumerate(hooks):
            try:
                obj = await self._start(hook, progress)
                if hook.ref.gk in (kinds.JOB, kinds.POD):
                    await hook_outcome.success(self._run, self._step.id, obj, progress.check)
            except Blocked:
                await progress.check()
                await progress.note_failure()
                spent = [earlier for earlier in hooks[:index] if earlier.delete_on_success]
                await self._clean_up([*spent, hook] if hook.delete_on_failure else spent, progress)
                raise
        # Before the cleanup, which removes the only other proof that they have run.
        await progress.note_success()

    async def _start(self, hook: Hook, progress: "_Progress") -> Obj:
        while True:
            obj = await self._run.api.get(hook.ref)
            # Only now: if another run has cleared the object away, it noted its success first.
            await progress.check()
            if obj is None:
                obj = await self._create(hook, progress.stamp)
            elif hook.replace and not _is_under_way(obj, progress.stamp):
                await self._make_way(obj)
                continue
            if obj:
                if obj.annotations.get(HOOK_ATTEMPT) == progress.stamp:
                    self._run.consent.add(obj)
                return obj

    async def _create(self, hook: Hook, stamp: str) -> Obj | None:
        """None means that another run was quicker."""
        manifest = hook.manifest.content
        marks = (manifest["metadata"].get("annotations") or {}) | {HOOK_ATTEMPT: stamp}
        stamped = manifest | {"metadata": manifest["metadata"] | {"annotations": marks}}
        try:
            create = partial(self._run.api.create, hook.ref, stamped)
            return await self._admission.write(hook.ref, "create", create)
        except ApiError as error:
            if error.reason == "AlreadyExists":
                return None
            # A validation error quotes the manifest.
            terse = ": ".join(filter(None, [error.reason, ", ".join(error.fields)]))
            detail = str(error) if error.status in (403, 404) else terse
            summary = f"Could not create hook {hook.ref}"
            below = await hook_outcome.traced(self._run, hook.ref, detail)
            raise Blocked(
                Cause(Code.HOOK_FAILED, summary, hook.ref, (detail,), causes=below)
            ) from None

    async def _make_way(self, obj: Obj) -> None:
        if not (self._is_disposable(obj) or self._run.judge.review.may_be_replaced_by_hook(obj)):
            raise Blocked(
                Cause(
                    Code.HOOK_FAILED,
                    f"A hook would replace {obj.ref}, which is kept or was not made by a hook. "
                    "Remove it yourself, or skip the hook.",
                    obj.ref,
                    fix=kubectl(self._run.snapshot, "describe", obj.ref),
                )
            )
        await self._remove(obj)

    def _is_disposable(self, obj: Obj) -> bool:
        is_hook = HOOK_ATTEMPT in obj.annotations or HELM_HOOK in obj.annotations
        # The items of a List bear no mark. All else that Helm makes names its release.
        is_helms = any(writer.manager == "helm" for writer in obj.writers)
        is_hook |= is_helms and "meta.helm.sh/release-name" not in obj.annotations
        return is_hook and not self._run.judge.review.keep_reason(obj)

    async def _clean_up(self, hooks: list[Hook], progress: "_Progress") -> None:
        # In reverse, so that a hook's RBAC outlives its Job.
        for hook in reversed(hooks):
            obj = await self._run.api.get(hook.ref)
            if obj and self._is_disposable(obj) and not progress.is_for_another_phase(obj):
                await self._remove(obj)

    async def _remove(self, obj: Obj) -> None:
        pods = await hook_outcome.pods(self._run, obj) if obj.ref.gk == kinds.JOB else []
        await self._remover.remove_unplanned(self._step.id, [obj], Mode.DELETE)
        await self._remover.remove_unplanned(self._step.id, pods, Mode.OWNED)


class _Progress:
    """What the record says of one phase. Helm ignores these annotations."""

    def __init__(self, run: RunState, editor: Editor, action: Run) -> None:
        self._run = run
        self._editor = editor
        self._record = run.latest(action.items[0]) if action.items else None
        self._done = phase_done(action.phase)
        self._failures = f"teardown/{action.phase}-failures"
        self._phase = f"{self._record.uid if self._record else ''}/{action.phase}/"
        count = self._record.annotations.get(self._failures, "") if self._record else ""
        self._attempt = int(count) if count.isdecimal() else 0
        self.stamp = f"{self._phase}{self._attempt}"

    def is_for_another_phase(self, obj: Obj) -> bool:
        return not obj.annotations.get(HOOK_ATTEMPT, self._phase).startswith(self._phase)

    async def check(self) -> None:
        if self._record:
            record = await self._run.reread(self._record)
            if record is None or self._done in record.annotations:
                raise _Overtaken

    async def note_success(self) -> None:
        await self._note({self._done: "true"})

    async def note_failure(self) -> None:
        await self._note({self._failures: str(self._attempt + 1)})

    async def _note(self, annotations: Json) -> None:
        if self._record:
            await self._editor.edit(
                self._record, lambda _: {"metadata": {"annotations": annotations}}
            )


def _is_under_way(obj: Obj, stamp: str) -> bool:
    stamped = obj.annotations.get(HOOK_ATTEMPT) == stamp
    return stamped and not obj.terminating and not hook_outcome.failure(obj)
