"""Looks into whatever is taking long, says why, and acts where waiting will not help."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import suppress

from teardown.analysis import registrations
from teardown.analysis.controllers import Controllers
from teardown.cluster.errors import ApiError
from teardown.diagnose.tree import Diagnosis, alike
from teardown.model.causes import Cause, Code
from teardown.model.errors import TeardownError
from teardown.model.events import Notice, Waiting
from teardown.model.objects import Obj
from teardown.model.refs import Ref
from teardown.model.snapshot import Snapshot
from teardown.run.state import Blocked, RunState
from teardown.run.stripping import Stripper
from teardown.run.writing import Admission

_FIRST_LOOK = 2.0
_QUICKEST_LOOK = 0.5
_SLOWEST_LOOK = 10.0
# Long enough for a restarting backend to return, and for a namespace to be emptied.
_OUTSIDE_PATIENCE = 6.0
# Only someone outside the run can clear these, and they get `--stale-after` to do so.
_STANDSTILLS = {Code.CONTROLLER_ABSENT, Code.CONTROLLER_DOWN, Code.CONTROLLER_BARRED}
_STANDSTILLS |= {Code.NO_PROVISIONER, Code.UNREADY_NODE, Code.PAUSED}
_STANDSTILLS |= {Code.DENIED, Code.QUOTA, Code.INVALID}
_REMOVABLE = {Code.DEAD_APISERVICE, Code.IN_USE}


class Supervisor:
    """Runs beside the steps. `causes` is its latest diagnosis."""

    def __init__(self, run: RunState, admission: Admission, stripper: Stripper) -> None:
        self._run = run
        self._admission = admission
        self._stripper = stripper
        # When to give up on each group of objects, unless what is seen of it changes.
        self._deadlines: dict[Ref, tuple[object, float]] = {}
        self.causes: tuple[Cause, ...] = ()

    async def explain_waits(self) -> None:
        run, pause = self._run, _FIRST_LOOK
        while True:
            earlier = set(run.pending)
            due = (deadline - time.monotonic() for _, deadline in self._deadlines.values())
            await asyncio.sleep(min(pause, max(min(due, default=pause), _QUICKEST_LOOK)))
            slow = [
                obj for obj in run.pending.values() if obj.id in earlier or pause == _FIRST_LOOK
            ]
            with suppress(TeardownError):  # The steps themselves report a cluster that is failing.
                snapshot = await self.diagnose(slow)
                await self._act(snapshot, slow)
            if self.causes:
                run.emit(Waiting(self.causes))
            pause = min(pause * 1.5, _SLOWEST_LOOK) if self.causes else _FIRST_LOOK

    async def strip_when_stale(self) -> None:
        pause = min(max(self._run.plan.options.stale_after / 4, 0.1), 5.0)
        while self._stripper.wanted:
            await asyncio.sleep(pause)
            try:
                await self._stripper.strip_stale()
            except TeardownError:
                self._stripper.forget()

    async def diagnose(self, objects: list[Obj]) -> Snapshot:
        if objects:
            await self._run.api.discover()
        survey = self._run.survey.afresh()
        found = await survey.settle(lambda snapshot: Diagnosis(snapshot).of_each(objects))
        self.causes = (*self._run.waits.values(), *found)
        return survey.snapshot

    async def _act(self, snapshot: Snapshot, slow: list[Obj]) -> None:
        run, now = self._run, time.monotonic()
        groups = {group[0].ref: group for group in alike(slow)}
        earlier, self._deadlines = self._deadlines, {}
        if any(snapshot.is_absent(ref) for ref in groups):
            await run.tracker.refresh()
        for cause in self.causes:
            own = list(self._own_dead_webhooks(snapshot, cause))
            for webhook in own:
                await self._admission.disarm(webhook)
            await self._leave_foreground(snapshot, cause)
            patience = None if own else self._patience(cause)
            if patience is not None and cause.ref in groups:
                seen = await self._progress(cause)
                before, deadline = earlier.get(cause.ref, (None, 0.0))
                deadline = deadline if before == seen else now + patience
                self._deadlines[cause.ref] = seen, deadline
                if now >= deadline:
                    await self._give_up(groups[cause.ref], patience)

    async def _progress(self, cause: Cause) -> object:
        """Changes whenever something is at work on the objects in a cause, or on their parts."""
        run, tree = self._run, cause.with_descendants()
        stuck = [each.ref for each in tree if each.ref and each.code == Code.TERMINATING]
        known = (run.snapshot.by_ref[ref] for ref in stuck if ref in run.snapshot.by_ref)
        parts = (part.ref for obj in known for part in run.snapshot.dependents(obj))
        # No write helps against what is out of the run's reach.
        refs = [] if cause.outside else [*stuck, *parts]

        def versions(snapshot: Snapshot) -> list[str]:
            for gk, namespace in {(ref.gk, ref.namespace) for ref in refs}:
                snapshot.unlisted(gk, namespace)
            return [obj.resource_version for ref in refs if (obj := snapshot.by_ref.get(ref))]

        shape = [(each.code, each.ref, each.similar) for each in tree]
        return shape, sorted(await run.survey.afresh().settle(versions))

    async def _give_up(self, group: list[Obj], waited: float) -> None:
        """Objects that look alike may be held differently, so each is judged by itself."""

        def diagnosed(snapshot: Snapshot) -> list[tuple[Obj, Cause]]:
            diagnosis = Diagnosis(snapshot)
            return [(obj, cause) for obj in group for cause in diagnosis.of_each([obj])]

        for obj, cause in await self._run.survey.afresh().settle(diagnosed):
            if (patience := self._patience(cause)) is not None and patience <= waited:
                self._run.tracker.abandon(obj.id, Blocked(cause))

    def _patience(self, cause: Cause) -> float | None:
        """For how long to bear a cause. None means that waiting may well clear it."""
        leaves, stale_after = cause.leaves(), self._run.plan.options.stale_after
        shown = self._run.consent.shown
        # The run itself may be about to remove what is in the way.
        if any(leaf.ref in shown and leaf.code in _REMOVABLE for leaf in leaves):
            return None
        if cause.outside or self._is_stranded(cause):
            return _OUTSIDE_PATIENCE
        if not all(leaf.outside or leaf.code in _STANDSTILLS for leaf in leaves):
            return None
        # Stripping has a clock of its own, and gets its turn first.
        return 2 * stale_after + _SLOWEST_LOOK if self._stripper.wanted else stale_after

    async def _leave_foreground(self, snapshot: Snapshot, cause: Cause) -> None:
        """A background delete takes back the wait for dependents, and skips no cleanup."""
        for each in cause.with_descendants():
            is_endless = each.code in (Code.OWNER_CYCLE, Code.COLLECTOR_REFUSED)
            obj = snapshot.by_ref.get(each.ref) if is_endless and each.ref else None
            if obj and obj.id in self._run.consent.ours:
                with suppress(ApiError):  # Then the cause stands, and is reported.
                    # With a version, the server's own removal of the finalizer would conflict.
                    await self._run.api.delete(obj.ref, obj.uid)
                    text = f"Deleted {obj.ref} in the background: {each.summary}."
                    self._run.emit(Notice(text))
                return

    def _is_stranded(self, cause: Cause) -> bool:
        """The order had to give way, and this run removed the controller that it waits for."""
        run, known = self._run, self._run.snapshot.by_ref
        absent = all(leaf.code == Code.CONTROLLER_ABSENT for leaf in cause.leaves())
        if self._stripper.wanted or not absent or cause.ref not in known:
            return False
        obj = known[cause.ref]
        return any(
            candidate.workload.id in run.gone
            for finalizer in obj.finalizers
            for candidate in Controllers(run.snapshot).of_finalizer(obj, finalizer)
        )

    def _own_dead_webhooks(
        self, snapshot: Snapshot, cause: Cause
    ) -> Iterator[registrations.Webhook]:
        configs = {leaf.ref for leaf in cause.leaves() if leaf.code == Code.DEAD_WEBHOOK}
        for webhook in reversed(list(registrations.all_webhooks(snapshot))):
            dead = webhook.config.ref in configs and registrations.outage(snapshot, webhook.service)
            if dead and self._run.judge.review.is_own_registration(webhook.config):
                yield webhook
