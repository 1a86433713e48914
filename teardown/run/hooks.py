"""Runs hooks: creates objects in turn, and waits for each Job or Pod to succeed."""

import asyncio
from contextlib import suppress
from functools import partial

from teardown.cluster.errors import ApiError
from teardown.model import kinds
from teardown.model.actions import Hook, Mode, Run
from teardown.model.events import Cause
from teardown.model.objects import Obj, dig
from teardown.model.plan import Step
from teardown.planner import workloads
from teardown.planner.causes.commands import kubectl
from teardown.run.admission import Admission
from teardown.run.removal import Remover
from teardown.run.state import Blocked, RunState

_HOPELESS = {"ErrImagePull", "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull"}
_SLOWEST_POLL = 1.0


class Hooks:
    def __init__(self, run: RunState, remover: Remover, admission: Admission, step: Step) -> None:
        self._run = run
        self._remover = remover
        self._admission = admission
        self._step = step

    async def run_all(self, action: Run) -> None:
        done: list[Hook] = []
        try:
            for hook in action.hooks:
                await self._run_one(hook)
                done.append(hook)
        except Blocked:
            await self._clean_up(done)
            raise
        await self._clean_up(done)

    async def _clean_up(self, done: list[Hook]) -> None:
        # Only after all have run, and in reverse, so that a hook's RBAC outlives its Job.
        for hook in reversed(done):
            if hook.delete_on_success:
                await self._remove(hook)

    async def _remove(self, hook: Hook) -> None:
        if obj := await self._run.api.get(hook.ref):
            await self._remover.remove_newcomers(self._step.id, [obj], Mode.DELETE)

    async def _run_one(self, hook: Hook) -> None:
        run = self._run
        if hook.replace:
            await self._remove(hook)
        try:
            create = partial(run.api.create, hook.ref, hook.manifest.content)
            obj = await self._admission.write(hook.ref, "create", create)
        except ApiError as error:
            if error.status != 409 or not (existing := await run.api.get(hook.ref)):
                raise Blocked(
                    Cause(
                        "hook-failed",
                        f"Could not create hook {hook.ref}",
                        hook.ref,
                        (error.reason,),
                    )
                ) from None
            obj = existing
        run.adopted.add(obj.uid)
        try:
            if hook.ref.gk in (kinds.JOB, kinds.POD):
                await self._await_success(obj)
        except Blocked:
            if hook.delete_on_failure:
                await self._remove(hook)
            raise

    async def _await_success(self, started: Obj) -> None:
        run, pause = self._run, 0.05
        run.waits[self._step.id] = Cause(
            "hook", f"Hook {started.ref} is still running", started.ref
        )
        while obj := await run.reread(started):
            if (
                obj.condition("Complete").get("status") == "True"
                or obj.field("status", "phase") == "Succeeded"
            ):
                del run.waits[self._step.id]
                return
            pods = await self._pods(obj)
            if problem := _problem(obj, pods):
                break
            await asyncio.sleep(pause)
            pause = min(pause * 1.5, _SLOWEST_POLL)
        else:
            problem, pods = "it was deleted before it finished", []
        del run.waits[self._step.id]
        fix = kubectl(run.scene.snapshot, "describe", started.ref)
        log = await self._log(pods[-1]) if pods else []
        raise Blocked(
            Cause(
                "hook-failed", f"Hook {started.ref} failed: {problem}", started.ref, tuple(log), fix
            )
        )

    async def _pods(self, obj: Obj) -> list[Obj]:
        if obj.ref.gk == kinds.POD:
            return [obj]
        selector = f"batch.kubernetes.io/controller-uid={obj.uid}"
        with suppress(ApiError):
            return (
                await self._run.api.list_all(
                    kinds.POD, obj.ref.namespace, bodies=True, labelSelector=selector
                )
            )[0]
        return []

    async def _log(self, pod: Obj) -> list[str]:
        lines = []
        for container in workloads.containers(workloads.pod_spec(pod)):
            with suppress(ApiError):
                lines += (await self._run.api.log(pod.ref, container["name"])).splitlines()
        return [f"log: {line}" for line in lines]


def _problem(obj: Obj, pods: list[Obj]) -> str | None:
    failed = obj.condition("Failed")
    if failed.get("status") == "True" or obj.field("status", "phase") == "Failed":
        return str(
            failed.get("message") or obj.field("status", "message") or "it exited with an error"
        )
    for state in (state for pod in pods for state in workloads.container_states(pod)):
        if (reason := dig(state, "state", "waiting", "reason")) in _HOPELESS:
            return f"cannot pull image {state.get('image')} ({reason})"
    return None
