"""Waits for a hook's Job or Pod, and says early why it will not succeed."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial

from msgspec.structs import replace

from teardown.analysis import workloads
from teardown.cluster.errors import ApiError
from teardown.diagnose import refusals
from teardown.diagnose.commands import kubectl
from teardown.model import kinds
from teardown.model.causes import Cause, Code
from teardown.model.objects import Obj, dig
from teardown.model.refs import Ref
from teardown.run.state import Blocked, RunState

_UNPULLABLE = {"ErrImagePull", "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull"}
_SLOWEST_POLL = 0.5
# The cluster's caches may lag behind the account or Secret that an earlier hook has just made.
_START_PATIENCE = 5.0


async def success(
    run: RunState, step: int, started: Obj, interrupt: Callable[[], Awaitable[None]]
) -> None:
    """`interrupt` is called before each pause, and may raise."""
    run.waits[step] = Cause(Code.HOOK, f"Hook {started.ref} is still running", started.ref)
    pause, began = 0.05, time.monotonic()
    crashes: list[object] = []
    log: list[str] = []
    while obj := await run.reread(started):
        complete = obj.condition("Complete").get("status") == "True"
        if complete or obj.field("status", "phase") == "Succeeded":
            del run.waits[step]
            return
        found = await pods(run, obj)
        if problem := failure(obj) or _pull_error(found):
            raise _failed(run, obj, problem, await _log(run, found) or log)
        # A Job that restarts its Pod in place deletes it on giving up, log and all.
        if (seen := _crashes(found)) and seen != crashes:
            crashes, log = seen, await _log(run, found) or log
        if time.monotonic() - began > _START_PATIENCE and (
            obstacle := await _obstacle(run, obj, found)
        ):
            raise _failed(
                run, obj, "it cannot start", [obstacle], await traced(run, obj.ref, obstacle)
            )
        await interrupt()
        await asyncio.sleep(pause)
        pause = min(pause * 1.5, _SLOWEST_POLL)
    raise _failed(run, started, "it was deleted before it finished", [])


async def traced(run: RunState, ref: Ref, message: str) -> tuple[Cause, ...]:
    """The guard or quota that a message points at, if any."""
    if not refusals.is_refusal(message):
        return ()
    cause = await run.survey.afresh().settle(partial(refusals.traced, ref=ref, message=message))
    return (replace(cause, evidence=()),)


def failure(obj: Obj) -> str | None:
    failed = obj.condition("Failed")
    if failed.get("status") != "True" and obj.field("status", "phase") != "Failed":
        return None
    return str(failed.get("message") or obj.field("status", "message") or "it exited with an error")


async def pods(run: RunState, obj: Obj) -> list[Obj]:
    if obj.ref.gk == kinds.POD:
        return [obj]
    selector = f"batch.kubernetes.io/controller-uid={obj.uid}"
    return await _list(run, kinds.POD, obj, labelSelector=selector)


async def _list(run: RunState, gk: tuple[str, str], beside: Obj, **selectors: str) -> list[Obj]:
    """These only explain an outcome, so a user who may not read them goes without."""
    with suppress(ApiError):
        return (await run.api.list_all(gk, beside.ref.namespace, bodies=True, **selectors))[0]
    return []


def _crashes(found: list[Obj]) -> list[object]:
    """Changes whenever a container has failed again."""
    return [
        (state.get("name"), state.get("restartCount"))
        for pod in found
        for state in workloads.container_states(pod)
        if dig(state, "state", "terminated", "exitCode")
        or dig(state, "state", "waiting", "reason") == "CrashLoopBackOff"
    ]


def _pull_error(found: list[Obj]) -> str | None:
    for state in (state for pod in found for state in workloads.container_states(pod)):
        if (reason := dig(state, "state", "waiting", "reason")) in _UNPULLABLE:
            return f"cannot pull image {state.get('image')} ({reason})"
    return None


async def _obstacle(run: RunState, obj: Obj, found: list[Obj]) -> str | None:
    """A Job whose Pods are refused, or lack a Secret, never fails by itself."""
    for state in (state for pod in found for state in workloads.container_states(pod)):
        if dig(state, "state", "waiting", "reason") == "CreateContainerConfigError":
            return str(dig(state, "state", "waiting", "message"))
    if found or obj.field("status", "active"):
        return None
    selector = f"involvedObject.uid={obj.uid},reason=FailedCreate"
    events = await _list(run, kinds.EVENT, obj, fieldSelector=selector)
    return str(events[-1].field("message")) if events else None


async def _log(run: RunState, found: list[Obj]) -> list[str]:
    lines = []
    for pod in found[-1:]:
        for container in workloads.containers(workloads.pod_spec(pod)):
            with suppress(ApiError):
                lines += (await run.api.log(pod.ref, container["name"])).splitlines()
    return [f"log: {line}" for line in lines]


def _failed(
    run: RunState, obj: Obj, problem: str, evidence: list[str], causes: tuple[Cause, ...] = ()
) -> Blocked:
    fix = kubectl(run.snapshot, "describe", obj.ref)
    summary = f"Hook {obj.ref} failed: {problem}"
    return Blocked(Cause(Code.HOOK_FAILED, summary, obj.ref, tuple(evidence), fix, causes=causes))
