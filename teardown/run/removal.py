"""Deletes objects and waits until they are really gone."""

import asyncio
import time
from collections import defaultdict
from functools import partial

from teardown.analysis import cascade
from teardown.cluster.api import Policy
from teardown.cluster.errors import ApiError
from teardown.model import kinds
from teardown.model.actions import Item, Mode, Remove
from teardown.model.events import Gone, Notice, Terminating
from teardown.model.objects import Identity, Obj, Owner
from teardown.model.refs import GroupKind
from teardown.planner.review import Verdict
from teardown.run.state import Blocked, RunState, each
from teardown.run.writing import Admission

# After this many, an object that never holds still is deleted by its UID alone.
_MOST_CONFLICTS = 5
_VERDICT_SECONDS = 0.5


class Remover:
    """Deletes each object as it was last judged, so that no change to it goes unnoticed."""

    def __init__(self, run: RunState, admission: Admission) -> None:
        self._run = run
        self._admission = admission
        self._first_sent: dict[Identity, float] = {}
        self._owner_reads: dict[str, asyncio.Task[Obj | None]] = {}
        # No kind fills the queue of requests, so that all their controllers have work.
        self._turns: dict[GroupKind, asyncio.Semaphore] = defaultdict(
            partial(asyncio.Semaphore, run.api.http.concurrency)
        )

    async def act_on(self, step: int, verdict: Verdict) -> None:
        """Stops at the judge's objections. Otherwise removes the strays that it found."""
        self._heed(verdict)
        await each(self.remove_unplanned(step, [obj], mode) for obj, mode in verdict.strays)

    def _heed(self, verdict: Verdict) -> None:
        if verdict.objections:
            raise Blocked(*verdict.objections)
        for obj in verdict.current:
            self._run.remember(obj)
        for obj in verdict.dependents:
            for owner in obj.owners:
                self._run.late_dependents[owner.uid][obj.ref] = obj

    async def _judge_again(self, obj: Obj) -> None:
        self._heed(await self._run.judge.before(Remove(items=(Item(*obj.id),))))

    async def remove_all(
        self, step: int, objects: list[Obj], mode: Mode, policy: Policy = "Background"
    ) -> None:
        await each(self._remove(step, obj, mode, policy) for obj in objects)

    async def remove_unplanned(self, step: int, objects: list[Obj], mode: Mode) -> None:
        """For things that the plan's own objects made during the run."""
        for obj in objects:
            self._run.consent.add(obj)
        await self.remove_all(step, objects, mode)
        await self.remove_late_dependents(step, objects)

    async def remove_late_dependents(self, step: int, owners: list[Obj]) -> None:
        """A workload may have replaced a Pod since the review, and that one needs its time too."""
        late = (self._run.late_dependents.pop(owner.uid, {}).values() for owner in owners)
        gone = self._run.judge.gone
        if free := [
            o for objs in late for o in objs if all(owner.uid in gone for owner in o.owners)
        ]:
            await self.remove_unplanned(step, free, Mode.OWNED)

    async def _remove(self, step: int, obj: Obj, mode: Mode, policy: Policy) -> None:
        left = obj if mode == Mode.AWAIT else await self._delete(obj, mode, policy)
        if obj.id in self._run.consent.ours:
            if left:
                await self.wait_for(step, left)
            self.record_gone(step, obj)

    def leave(self, obj: Obj, reason: str) -> None:
        self._run.consent.withdraw(obj)
        self._run.emit(Notice(f"{obj.ref} {reason}, so it stays.", obj.ref))

    async def wait_for(self, step: int, obj: Obj) -> None:
        run = self._run
        run.emit(Terminating(step, obj.ref, obj.deletion if obj.ref.gk == kinds.POD else None))
        run.pending[obj.id] = obj
        try:
            await run.tracker.gone(obj)
        except Blocked:
            run.pending.pop(obj.id, None)
            raise
        run.pending.pop(obj.id, None)

    def record_gone(self, step: int, obj: Obj) -> None:
        if obj.id not in self._run.gone:
            self._run.gone[obj.id] = time.monotonic()
            self._run.judge.gone.add(obj.uid)
            self._run.emit(Gone(step, obj.ref))

    async def _delete(self, judged: Obj, mode: Mode, policy: Policy) -> Obj | None:
        run = self._run
        obj: Obj | None = judged
        conflicts = 0
        # Deleting twice would rewrite the collector's finalizers, and undo someone's orphaning.
        while obj and not obj.terminating:
            if mode == Mode.OWNED and not await self._is_ownerless(obj):
                if conflicts:
                    self.leave(obj, "changed owners after the review")
                    return None
            else:
                exact = mode == Mode.OWNED or conflicts < _MOST_CONFLICTS
                send = partial(self._send, obj, exact, policy, mode)
                try:
                    return await self._admission.write(obj.ref, "delete", send)
                except ApiError as error:
                    if mode == Mode.OWNED and (error.status == 403 or conflicts > _MOST_CONFLICTS):
                        return obj  # The collector will do it.
                    if error.status != 409 or (not exact and conflicts > _MOST_CONFLICTS):
                        summary = f"Could not delete {obj.ref}"
                        raise await self._admission.failure(obj.ref, summary, error) from None
            conflicts += 1
            obj = await run.reread(obj)
            # Most conflicts are only a change of status. That is how a claim binds, though.
            if (
                obj
                and not obj.terminating
                and (cascade.holds_data(obj.ref) or run.judge.review.keep_reason(obj))
            ):
                await self._judge_again(obj)
        return obj

    async def _send(self, obj: Obj, exact: bool, policy: Policy, mode: Mode) -> Obj | None:
        async def keep_verdict_fresh() -> None:
            """A delete that was held up must not land on what has appeared meanwhile."""
            since = self._first_sent.setdefault(obj.id, time.monotonic())
            if mode == Mode.DELETE and time.monotonic() - since > _VERDICT_SECONDS:
                await self._judge_again(obj)
                self._first_sent[obj.id] = time.monotonic()

        async with self._turns[obj.ref.gk]:
            await keep_verdict_fresh()
            return await self._run.api.delete(
                obj.ref,
                obj.uid,
                version=obj.resource_version if exact else "",
                policy=policy,
                before_retry=keep_verdict_fresh,
            )

    async def _is_ownerless(self, obj: Obj) -> bool:
        """Whether every owner that it has now is gone."""
        if not obj.owners:  # Released, which is someone's wish to keep it, unless we did it.
            reviewed = self._run.snapshot.by_ref.get(obj.ref, obj)
            return any(owner.uid in self._run.orphaners for owner in reviewed.owners)
        return all([await self._is_gone(obj, owner) for owner in obj.owners])

    async def _is_gone(self, obj: Obj, owner: Owner) -> bool:
        run, snapshot = self._run, self._run.snapshot
        if owner.uid in run.judge.gone:
            return True
        known = snapshot.owner(owner)
        ref = known.ref if known else snapshot.owner_ref(obj, owner)
        kind = snapshot.catalog.get(ref.gk)
        if kind is None or (kind.namespaced and not ref.namespace):
            return snapshot.owner_is_gone(obj, owner)
        # Lists of different kinds are not taken at one instant, so ask for the owner itself.
        if owner.uid not in self._owner_reads:
            self._owner_reads[owner.uid] = asyncio.create_task(run.api.get(ref))
        live = await asyncio.shield(self._owner_reads[owner.uid])
        return live is None or live.uid != owner.uid
