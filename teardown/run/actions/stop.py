"""Scales workloads to nothing, and waits for their Pods."""

import asyncio

from teardown.analysis import workloads
from teardown.model import kinds, words
from teardown.model.actions import Stop
from teardown.model.conventions import CLUSTER_MANAGERS
from teardown.model.events import Cause
from teardown.model.objects import Json, Obj
from teardown.model.plan import Step
from teardown.model.snapshot import Snapshot
from teardown.run.actions.patch import holds
from teardown.run.actions.wait import SLOWEST_POLL, note_waiting, require_seen
from teardown.run.editing import Editor
from teardown.run.state import Blocked, RunState, each

_RESTART_POLL = 0.2
_MOST_RESTARTS = 8
_NO_NODE = {"teardown/stopped": "true"}


async def stop(run: RunState, editor: Editor, step: Step, action: Stop) -> None:
    def look(snapshot: Snapshot) -> tuple[list[Obj], list[Obj]]:
        """The workloads that are set to run, and the Pods that are left."""
        namespaces = {item.ref.namespace for item in action.items}
        gks = {kinds.POD, kinds.REPLICA_SET, *(item.ref.gk for item in action.items)}
        gks |= {kinds.JOB} if kinds.CRON_JOB in gks else set()
        failures = [(gk, snapshot.failure(gk, namespace)) for gk in gks for namespace in namespaces]
        require_seen({failure.about(gk[1]) for gk, failure in failures if failure})
        live = [obj for item in action.items if (obj := snapshot.by_uid.get(item.uid))]
        require_seen(snapshot.unread(live))
        pods = (pod for obj in live for pod in workloads.pods(snapshot, obj))
        started = [obj for obj in live if not holds(obj.body, stopping(obj))]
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
        note_waiting(run, step, pods or started)
        pause = min(pause * 2, _RESTART_POLL if started else SLOWEST_POLL)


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
