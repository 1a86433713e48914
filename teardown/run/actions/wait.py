"""Waits until no object matches."""

import asyncio
import time
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from teardown.analysis import workloads
from teardown.diagnose.commands import kubectl
from teardown.model import words
from teardown.model.actions import Wait
from teardown.model.events import Cause
from teardown.model.objects import Json, Obj
from teardown.model.plan import Step
from teardown.model.snapshot import Snapshot
from teardown.run.editing import Editor
from teardown.run.state import Blocked, RunState, each

_NUDGE_EVERY = 2.0
_DEAD_FOR = 5.0
SLOWEST_POLL = 1.0


async def wait(run: RunState, editor: Editor, step: Step, action: Wait) -> None:
    def matching(snapshot: Snapshot) -> Look:
        found = {}
        for selector in action.until_none:
            require_seen(selector.gaps(snapshot))
            for obj in selector.find(snapshot):
                planned = obj.ref in run.context.reach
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


def require_seen(gaps: set[str]) -> None:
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
            await asyncio.sleep(SLOWEST_POLL)
            continue
        busy = now
        served = now if is_served else served
        what = note_waiting(run, step, left)
        if now - served > _DEAD_FOR:
            del run.waits[step.id]
            summary = f"{words.some(action.controllers)} stopped, and still has to finish {what}"
            fix = kubectl(run.context.snapshot, "describe", action.controllers[0])
            raise Blocked(Cause("controller-down", summary, fix=fix))
        if action.nudge and now - nudged > _NUDGE_EVERY:
            nudged = now
            await each(editor.edit(obj, partial(_nudge, action.nudge)) for obj in left)
        await asyncio.sleep(pause)
        pause = min(pause * 2, SLOWEST_POLL)


def note_waiting(run: RunState, step: Step, left: list[Obj]) -> str:
    what = words.describe([obj.ref for obj in left])
    run.waits[step.id] = Cause("recipe-wait", f"{step.title}: {what} still to go")
    return what


def _nudge(annotation: str, _: Obj) -> Json:
    return {"metadata": {"annotations": {annotation: f"{time.time():.3f}"}}}
