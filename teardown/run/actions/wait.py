"""Waits until no object matches."""

import asyncio
import time
from collections.abc import Iterable
from functools import partial

from teardown.analysis import workloads
from teardown.diagnose.commands import kubectl
from teardown.model import words
from teardown.model.actions import Wait
from teardown.model.causes import Cause, Code
from teardown.model.objects import Json, Obj
from teardown.model.plan import Step
from teardown.model.snapshot import Check, Snapshot, Unseen
from teardown.run.state import Blocked, RunState, each
from teardown.run.writing import Editor

_NUDGE_EVERY = 2.0
_DEAD_FOR = 5.0
SLOWEST_POLL = 1.0


async def wait(run: RunState, editor: Editor, step: Step, action: Wait) -> None:
    def look(snapshot: Snapshot) -> tuple[list[Obj], bool]:
        """What still matches, and whether its controller may be running."""
        found = {}
        for selector in action.until_none:
            require_seen(snapshot, snapshot.gaps_in(partial(selector.find, snapshot=snapshot)))
            for obj in selector.find(Check.HINT, snapshot):
                planned = obj.ref in run.consent.shown
                if {"plan": planned, "staying": not planned}.get(selector.among or "", True):
                    found[obj.ref] = obj
        servers = [snapshot.lookup(ref) for ref in action.controllers] if found else []
        alive = [
            isinstance(s, Unseen) or workloads.may_be_running(snapshot, s) for s in servers if s
        ]
        return list(found.values()), any(alive) or not action.controllers

    pause, nudged, served, busy = 0.05, 0.0, time.monotonic(), time.monotonic()
    while True:
        left, is_served = await run.survey.afresh().settle(look)
        now = time.monotonic()
        if not left:
            run.waits.pop(step.id, None)
            if now - busy >= action.quiet_for:
                return
            await asyncio.sleep(SLOWEST_POLL)
            continue
        busy, served = now, now if is_served else served
        what = note_waiting(run, step, left)
        if now - served > _DEAD_FOR:
            summary = f"{words.some(action.controllers)} stopped, and still has to finish {what}"
            fix = kubectl(run.snapshot, "describe", action.controllers[0])
            raise Blocked(Cause(Code.CONTROLLER_DOWN, summary, fix=fix))
        if action.nudge and now - nudged > _NUDGE_EVERY:
            nudged = now
            await each(editor.edit(obj, partial(_nudge, action.nudge)) for obj in left)
        await asyncio.sleep(pause)
        pause = min(pause * 2, SLOWEST_POLL)


def require_seen(snapshot: Snapshot, gaps: Iterable[object]) -> None:
    if (texts := sorted(map(str, gaps))) and not snapshot.wanted:
        raise Blocked(Cause(Code.UNSEEN, f"Could not list {words.some(texts)}"))


def note_waiting(run: RunState, step: Step, left: list[Obj]) -> str:
    what = words.describe([obj.ref for obj in left])
    run.waits[step.id] = Cause(Code.RECIPE_WAIT, f"{step.title}: {what} still to go")
    return what


def _nudge(annotation: str, _: Obj) -> Json:
    return {"metadata": {"annotations": {annotation: f"{time.time():.3f}"}}}
