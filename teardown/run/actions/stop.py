"""Scales workloads to nothing, and waits for their Pods."""

import asyncio

from teardown.analysis import workloads
from teardown.analysis.provenance import authors
from teardown.model import kinds, words
from teardown.model.actions import Stop
from teardown.model.causes import Cause, Code
from teardown.model.objects import Json, Obj
from teardown.model.plan import Step
from teardown.model.snapshot import Snapshot
from teardown.model.writes import writes
from teardown.run.actions.patch import holds
from teardown.run.actions.wait import SLOWEST_POLL, note_waiting, require_seen
from teardown.run.state import Blocked, RunState, each
from teardown.run.writing import Editor

_RESTART_POLL = 0.2
_MOST_RESTARTS = 8


async def stop(run: RunState, editor: Editor, step: Step, action: Stop) -> None:
    patches = {write.item.id: write.body or {} for write in writes(action)}

    def stopping(workload: Obj) -> Json:
        if workload.field("spec", "persistentVolumeClaimRetentionPolicy", "whenScaled") == "Delete":
            summary = f"Stopping {workload.ref} would delete its claims, so it was left running"
            raise Blocked(Cause(Code.VOLUME_DATA, summary, workload.ref))
        return patches[workload.id]

    def look(snapshot: Snapshot) -> tuple[list[Obj], list[Obj]]:
        """The workloads that are set to run, and the Pods that are left."""
        gks = {kinds.POD, kinds.REPLICA_SET, *(ref.gk for ref, _ in patches)}
        gks |= {kinds.JOB} if kinds.CRON_JOB in gks else set()
        gaps = [
            snapshot.unlisted(gk, ref.namespace, bodies=True) for gk in gks for ref, _ in patches
        ]
        require_seen(snapshot, filter(None, gaps))
        live = [obj for ref, uid in patches if (obj := snapshot.by_ref.get(ref)) and obj.uid == uid]
        pods = (pod for obj in live for pod in workloads.pods(snapshot, obj))
        started = [obj for obj in live if not holds(obj.body, patches[obj.id])]
        return started, [pod for pod in pods if not pod.finished]

    started, restarts, pause = [run.latest(item) for item in action.items], 0, 0.05
    while True:
        await each(editor.edit(obj, stopping, fresh=True) for obj in started)
        await asyncio.sleep(pause)
        started, pods = await run.survey.afresh().settle(look)
        if not (started or pods):
            return
        # A controller that manages itself can undo the stop for as long as its Pod lasts.
        if started and not any(pod.terminating and pod.id in run.consent.reviewed for pod in pods):
            restarts += 1
            if restarts > _MOST_RESTARTS:
                raise Blocked(*map(_restarted, started))
        note_waiting(run, step, pods or started)
        pause = min(pause * 2, _RESTART_POLL if started else SLOWEST_POLL)


def _restarted(workload: Obj) -> Cause:
    others = authors(workload)
    summary = (
        f"{workload.ref} is started again whenever it is stopped. It is written by "
        f"{words.some(sorted(others)) or 'an unnamed client'}. Stop what does that, then run again."
    )
    return Cause(Code.RECREATED, summary, workload.ref)
