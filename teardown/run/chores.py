"""Steps that patch, stop or wait. Each is safe to repeat."""

import asyncio
import time
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from teardown.model import kinds, words
from teardown.model.actions import Patch, Stop, Wait
from teardown.model.conventions import CLUSTER_MANAGERS
from teardown.model.events import Cause
from teardown.model.objects import Json, Obj
from teardown.model.plan import Step
from teardown.model.snapshot import Snapshot
from teardown.planner import workloads
from teardown.planner.causes.commands import kubectl
from teardown.run.editing import Editor
from teardown.run.state import Blocked, RunState, each

_NUDGE_EVERY = 2.0
_DEAD_FOR = 5.0
_SLOWEST_POLL = 1.0
_RESTART_POLL = 0.2
_MOST_RESTARTS = 8
_NO_NODE = {"teardown/stopped": "true"}


async def patch(run: RunState, editor: Editor, action: Patch) -> None:
    async def patch_one(obj: Obj) -> None:
        result = await editor.edit(obj, lambda _: action.merge)
        # The server drops fields that it does not know, and webhooks can undo a change.
        if result and not _holds(
            _document(result),
            action.merge,
            whole=result.ref.gk not in (kinds.SECRET, kinds.CONFIG_MAP),
        ):
            summary = f"{obj.ref} did not keep the change, so what depends on it was not deleted"
            raise Blocked(Cause("not-applied", summary, obj.ref))

    await each(patch_one(run.latest(item)) for item in action.items)


def _document(obj: Obj) -> Json:
    metadata = {"labels": dict(obj.labels), "annotations": dict(obj.annotations)}
    return (obj.body or {}) | {"metadata": metadata}


def _holds(actual: Any, wanted: Any, whole: bool = True) -> bool:
    if not whole:  # The data of Secrets and ConfigMaps is never read.
        wanted = {"metadata": wanted.get("metadata", {})}
    if isinstance(wanted, dict):
        return all(
            _holds(actual.get(k) if isinstance(actual, dict) else None, v)
            for k, v in wanted.items()
        )
    if isinstance(wanted, list) and isinstance(actual, list):
        return len(actual) == len(wanted) and all(map(_holds, actual, wanted))
    return bool(actual == wanted) or (actual is None and not wanted)


async def stop(run: RunState, editor: Editor, step: Step, action: Stop) -> None:
    def look(snapshot: Snapshot) -> tuple[list[Obj], list[Obj]]:
        """The workloads that are set to run, and the Pods that are left."""
        homes = {item.ref.namespace for item in action.items}
        gks = {kinds.POD, kinds.REPLICA_SET, *(item.ref.gk for item in action.items)}
        gks |= {kinds.JOB} if kinds.CRON_JOB in gks else set()
        failures = [(gk, snapshot.failure(gk, home)) for gk in gks for home in homes]
        _require_seen({failure.about(gk[1]) for gk, failure in failures if failure})
        live = [obj for item in action.items if (obj := snapshot.by_uid.get(item.uid))]
        _require_seen(snapshot.unread(live))
        pods = (pod for obj in live for pod in workloads.pods(snapshot, obj))
        started = [obj for obj in live if not _holds(obj.body, stopping(obj))]
        return started, [pod for pod in pods if not pod.finished]

    started, restarts, pause = [run.latest(item) for item in action.items], 0, 0.05
    while True:
        await each(editor.edit(obj, stopping, fresh=True) for obj in started)
        await asyncio.sleep(pause)
        started, pods = await (await run.survey.afresh()).settle(look)
        if not (started or pods):
            run.waits.pop(step.id, None)
            return
        # A controller that manages itself can undo the stop for as long as its Pod lasts.
        if started and not any(pod.terminating and pod.uid in run.planned for pod in pods):
            restarts += 1
            if restarts > _MOST_RESTARTS:
                run.waits.pop(step.id, None)
                raise Blocked(*map(_restarted, started))
        _note_waiting(run, step, pods or started)
        pause = min(pause * 2, _RESTART_POLL if started else _SLOWEST_POLL)


def _restarted(workload: Obj) -> Cause:
    others = {writer.manager for writer in workload.writers} - CLUSTER_MANAGERS
    summary = (
        f"{workload.ref} is started again whenever it is stopped. It is written by "
        f"{words.some(sorted(others)) or 'an unnamed client'}. Stop what does that, then run again."
    )
    return Cause("recreated", summary, workload.ref)


def stopping(workload: Obj) -> Json:
    gk = workload.ref.gk
    if workload.field("spec", "persistentVolumeClaimRetentionPolicy", "whenScaled") == "Delete":
        summary = f"Stopping {workload.ref} would delete its claims, so it was left running"
        raise Blocked(Cause("volume-data", summary, workload.ref))
    if gk == kinds.DAEMON_SET:
        return {"spec": {"template": {"spec": {"nodeSelector": _NO_NODE}}}}
    return {"spec": {"suspend": True} if gk in (kinds.JOB, kinds.CRON_JOB) else {"replicas": 0}}


async def wait(run: RunState, editor: Editor, step: Step, action: Wait) -> None:
    def matching(snapshot: Snapshot) -> Look:
        found = {}
        for selector in action.until_none:
            _require_seen(selector.gaps(snapshot))
            for obj in selector.find(snapshot):
                planned = obj.ref in run.scene.reach
                if {"plan": planned, "staying": not planned}.get(selector.among or "", True):
                    found[obj.ref] = obj
        servers = [snapshot.get(ref) for ref in action.controllers] if found else []
        alive = any([workloads.may_be_running(snapshot, server) for server in servers if server])
        unknown = not action.controllers or any(map(snapshot.unreadable, action.controllers))
        return Look(list(found.values()), alive or unknown)

    await _until_none(run, editor, step, matching, action)


class Look(NamedTuple):
    left: list[Obj]
    served: bool


def _require_seen(gaps: set[str]) -> None:
    if gaps:
        raise Blocked(Cause("unseen", f"Could not list {words.some(sorted(gaps))}"))


async def _until_none(
    run: RunState,
    editor: Editor,
    step: Step,
    look: Callable[[Snapshot], Look],
    action: Wait,
) -> None:
    pause, nudged, served = 0.05, 0.0, time.monotonic()
    busy = time.monotonic()
    while True:
        left, is_served = await (await run.survey.afresh()).settle(look)
        now = time.monotonic()
        if not left:
            run.waits.pop(step.id, None)
            if now - busy >= action.quiet_for:
                return
            await asyncio.sleep(_SLOWEST_POLL)
            continue
        busy = now
        served = now if is_served else served
        what = _note_waiting(run, step, left)
        if now - served > _DEAD_FOR:
            del run.waits[step.id]
            summary = f"{words.some(action.controllers)} stopped, and still has to finish {what}"
            fix = kubectl(run.scene.snapshot, "describe", action.controllers[0])
            raise Blocked(Cause("controller-down", summary, fix=fix))
        if action.nudge and now - nudged > _NUDGE_EVERY:
            nudged = now
            await each(editor.edit(obj, partial(_nudge, action.nudge)) for obj in left)
        await asyncio.sleep(pause)
        pause = min(pause * 2, _SLOWEST_POLL)


def _note_waiting(run: RunState, step: Step, left: list[Obj]) -> str:
    what = words.describe([obj.ref for obj in left])
    run.waits[step.id] = Cause("recipe-wait", f"{step.title}: {what} still to go")
    return what


def _nudge(annotation: str, _: Obj) -> Json:
    return {"metadata": {"annotations": {annotation: f"{time.time():.3f}"}}}
