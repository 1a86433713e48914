"""Looks into whatever is taking long, says why, and acts where waiting will not help."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import suppress

from teardown.analysis import registrations
from teardown.analysis.controllers import Controllers
from teardown.diagnose.tree import Diagnosis, alike
from teardown.model.causes import Cause, Code
from teardown.model.errors import TeardownError
from teardown.model.events import Waiting
from teardown.model.objects import Obj
from teardown.model.refs import Ref
from teardown.model.snapshot import Snapshot
from teardown.run.state import Blocked, RunState
from teardown.run.stripping import Stripper
from teardown.run.writing import Admission

_FIRST_LOOK = 2.0
_SLOWEST_LOOK = 10.0
# Long enough for a restarting backend to return, and for a namespace to be emptied.
_OUTSIDE_PATIENCE = 6.0


class Supervisor:
    """Runs beside the steps. `causes` is its latest diagnosis."""

    def __init__(self, run: RunState, admission: Admission, stripper: Stripper) -> None:
        self._run = run
        self._admission = admission
        self._stripper = stripper
        self._hopeless_since: dict[Ref, float] = {}
        self.causes: tuple[Cause, ...] = ()

    async def explain_waits(self) -> None:
        run, pause = self._run, _FIRST_LOOK
        while True:
            earlier = set(run.pending)
            await asyncio.sleep(_FIRST_LOOK if self._hopeless_since else pause)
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
        earlier, self._hopeless_since = self._hopeless_since, {}
        for cause in self.causes:
            own = list(self._own_dead_webhooks(snapshot, cause))
            for webhook in own:
                await self._admission.disarm(webhook)
            planned = any(
                leaf.ref in run.consent.shown and leaf.code == Code.DEAD_APISERVICE
                for leaf in cause.leaves()
            )
            hopeless = (cause.outside and not own and not planned) or self._is_stranded(cause)
            if hopeless and cause.ref in groups:
                self._hopeless_since[cause.ref] = since = earlier.get(cause.ref, now)
                for obj in groups[cause.ref] if now - since >= _OUTSIDE_PATIENCE else ():
                    run.tracker.abandon(obj.id, Blocked(cause))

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
