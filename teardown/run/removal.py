"""Deletes objects and waits until they are really gone."""

import asyncio
import time
from collections import defaultdict
from functools import partial

from teardown.analysis import workloads
from teardown.cluster.api import Policy
from teardown.cluster.errors import ApiError
from teardown.model import kinds
from teardown.model.actions import Mode
from teardown.model.events import Cause, Gone, Notice, Terminating
from teardown.model.objects import Obj, Owner
from teardown.model.refs import GroupKind
from teardown.run.admission import Admission
from teardown.run.state import Blocked, RunState, each

_MADE_BY = {kinds.DEPLOYMENT: kinds.REPLICA_SET, kinds.CRON_JOB: kinds.JOB}
# After this many, an object that never holds still is deleted by its UID alone.
_MOST_CONFLICTS = 5


class Remover:
    def __init__(self, run: RunState, admission: Admission) -> None:
        self._run = run
        self._admission = admission
        self._owner_reads: dict[str, asyncio.Task[Obj | None]] = {}
        # No kind fills the queue of requests, so that all their controllers have work.
        self._turns: dict[GroupKind, asyncio.Semaphore] = defaultdict(
            partial(asyncio.Semaphore, run.api.http.concurrency)
        )

    async def remove_all(
        self, step: int, objects: list[Obj], mode: Mode, policy: Policy = "Background"
    ) -> None:
        await each(self._remove(step, obj, mode, policy) for obj in objects)

    async def remove_newcomers(self, step: int, objects: list[Obj], mode: Mode) -> None:
        """For things that the plan's own objects made during the run."""
        self._run.adopted.update(obj.uid for obj in objects)
        await self.remove_all(step, objects, mode)
        await self.remove_late_dependents(step, objects)

    async def _remove(self, step: int, obj: Obj, mode: Mode, policy: Policy) -> None:
        run = self._run
        left = obj if mode == Mode.AWAIT else await self._delete(obj, mode, policy)
        if obj.uid in run.released:
            return
        if left:
            await self.wait_for(step, left)
        self.record_gone(step, obj)

    async def wait_for(self, step: int, obj: Obj) -> None:
        run = self._run
        run.emit(Terminating(step, obj.ref, obj.deletion if obj.ref.gk == kinds.POD else None))
        run.pending[obj.uid] = obj
        try:
            await run.tracker.gone(obj)
        except Blocked:
            del run.pending[obj.uid]
            raise
        run.pending.pop(obj.uid, None)

    def record_gone(self, step: int, obj: Obj) -> None:
        if obj.uid not in self._run.gone:
            self._run.gone[obj.uid] = time.monotonic()
            self._run.emit(Gone(step, obj.ref))

    async def _delete(self, reviewed: Obj, mode: Mode, policy: Policy) -> Obj | None:
        """Deletes the object as it was last read, so that no change to it goes unnoticed."""
        run = self._run
        obj: Obj | None = reviewed
        conflicts = 0
        # Deleting twice would rewrite the collector's finalizers, and undo someone's orphaning.
        while obj and not obj.terminating:
            if mode == Mode.OWNED and not await self.is_ownerless(obj, reviewed):
                if conflicts:
                    self._let_go(obj)
                    return None
            else:
                exact = mode == Mode.OWNED or conflicts < _MOST_CONFLICTS
                send = partial(self._send, obj, exact, policy)
                try:
                    return await self._admission.write(obj.ref, "delete", send)
                except ApiError as error:
                    if mode == Mode.OWNED and (error.status == 403 or conflicts > _MOST_CONFLICTS):
                        return obj  # The collector will do it.
                    if error.status != 409 or (not exact and conflicts > _MOST_CONFLICTS):
                        raise Blocked(
                            Cause("error", f"Could not delete {obj.ref}", obj.ref, (str(error),))
                        ) from None
            conflicts += 1
            obj = await run.reread(obj)
            self._check_still_wanted_gone(obj, reviewed)
        return obj

    async def _send(self, obj: Obj, exact: bool, policy: Policy) -> Obj | None:
        async with self._turns[obj.ref.gk]:
            version = obj.resource_version if exact else ""
            return await self._run.api.delete(obj.ref, obj.uid, version=version, policy=policy)

    def _check_still_wanted_gone(self, obj: Obj | None, reviewed: Obj) -> None:
        keep_policy = self._run.context.reach.keep_policy
        if (
            obj
            and not obj.terminating
            and (reason := keep_policy.keep_reason(obj)) != keep_policy.keep_reason(reviewed)
            and reason
        ):
            raise Blocked(
                Cause(
                    "changed", f"{obj.ref} changed after the review, and is now {reason}", obj.ref
                )
            )

    def _let_go(self, obj: Obj) -> None:
        run = self._run
        run.released.add(obj.uid)
        if workloads.is_workload(obj.ref) and run.context.parts(obj):
            summary = (
                f"{obj.ref} changed owners after the review, and still needs parts of the plan"
            )
            raise Blocked(Cause("changed", summary, obj.ref))
        run.emit(Notice(f"{obj.ref} changed owners after the review, so it stays."))

    async def is_ownerless(self, obj: Obj, reviewed: Obj) -> bool:
        """Whether every owner that it has now is gone."""
        if not obj.owners:  # Released, which is someone's wish to keep it, unless we did it.
            return any(owner.uid in self._run.orphaners for owner in reviewed.owners)
        return all([await self._is_gone(obj, owner) for owner in obj.owners])

    async def _is_gone(self, obj: Obj, owner: Owner) -> bool:
        run, snapshot = self._run, self._run.context.snapshot
        if owner.uid in run.gone:
            return True
        known = snapshot.by_uid.get(owner.uid)
        ref = known.ref if known else snapshot.owner_ref(obj, owner)
        kind = snapshot.catalog.get(owner.gk)
        if kind is None or (kind.namespaced and not ref.namespace):
            return snapshot.owner_is_gone(obj, owner)
        # Lists of different kinds are not taken at one instant, so ask for the owner itself.
        if owner.uid not in self._owner_reads:
            self._owner_reads[owner.uid] = asyncio.create_task(run.api.get(ref))
        live = await asyncio.shield(self._owner_reads[owner.uid])
        return live is None or live.uid != owner.uid

    async def remove_late_dependents(self, step: int, objects: list[Obj]) -> None:
        """A workload may have replaced a Pod since the review, and that one needs its time too."""
        run = self._run
        makers = [o for o in objects if workloads.is_workload(o.ref) and o.ref.gk != kinds.POD]
        places = {(_MADE_BY.get(obj.ref.gk, kinds.POD), obj.ref.namespace) for obj in makers}
        lists = await asyncio.gather(*(run.list_again(*place) for place in places))
        lists += ([*run.late_dependents.pop(obj.uid, {}).values()] for obj in objects)
        uids = {obj.uid for obj in objects}
        late = {
            obj.uid: obj
            for found in lists
            for obj in found
            if run.is_new(obj)
            and not run.is_ours(obj.uid)
            and any(owner.uid in uids for owner in obj.owners)
            and all(owner.uid in run.gone for owner in obj.owners)
        }
        if late:
            await self.remove_newcomers(step, list(late.values()), Mode.OWNED)
