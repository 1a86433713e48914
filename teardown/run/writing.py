"""Gets writes through: past conflicts, a guard that answers, and the plan's own dead webhook."""

import asyncio
import math
import time
from collections.abc import Awaitable, Callable, Collection
from fnmatch import fnmatchcase
from functools import partial
from typing import TypeVar

from teardown.analysis import registrations
from teardown.analysis.registrations import Webhook
from teardown.cluster.api import finalizer_removal
from teardown.cluster.errors import ApiError
from teardown.diagnose import refusals
from teardown.model.causes import Cause, Code
from teardown.model.conventions import custom_finalizers
from teardown.model.events import Notice, Stripped
from teardown.model.objects import Json, Obj
from teardown.model.refs import Ref
from teardown.model.snapshot import Snapshot
from teardown.run.state import Blocked, RunState

T = TypeVar("T")

_PAUSE = 0.2
# A guard may judge by a cache that has not yet seen the prerequisites go.
_DENIAL_PATIENCE = 1.5
# A webhook that has endpoints counts as dead only after failing for this long.
_FLAKY_PATIENCE = 3.0
_DEAD_PATIENCE = 5.0
_ATTEMPTS = 8

Change = Callable[[Obj], Json | list[Json]]


class Admission:
    """Repeats a write for as long as a webhook that refuses it may yet relent."""

    def __init__(self, run: RunState) -> None:
        self._run = run
        self._lock = asyncio.Lock()
        self._examined: dict[str, tuple[float, Cause | None]] = {}
        self._traces: dict[object, asyncio.Task[Cause]] = {}
        self._disarmed: dict[str, float] = {}

    async def write(self, ref: Ref, verb: str, attempt: Callable[[], Awaitable[T]]) -> T:
        failing_since = None
        while True:
            try:
                return await attempt()
            except ApiError as error:
                if not (error.denied or error.dead_webhook):
                    raise
                failing_since = failing_since or time.monotonic()
                if cause := await self._obstacle(ref, error, time.monotonic() - failing_since):
                    summary = f"Could not {verb} {ref}"
                    raise Blocked(Cause(Code.BLOCKED, summary, ref, causes=(cause,))) from None
            await asyncio.sleep(_PAUSE)

    async def traced(self, ref: Ref, error: ApiError) -> Cause:
        """The source of a refusal. Objects of a kind are refused alike, and share one look."""
        key = ref.gk, ref.namespace, str(error).replace(ref.name, "")
        if key not in self._traces:
            tracing = partial(refusals.traced, ref=ref, message=str(error))
            self._traces[key] = asyncio.create_task(self._run.survey.afresh().settle(tracing))
        return await asyncio.shield(self._traces[key])

    async def failure(self, ref: Ref, summary: str, error: ApiError) -> Blocked:
        if error.refused:
            return Blocked(
                Cause(Code.BLOCKED, summary, ref, causes=(await self.traced(ref, error),))
            )
        return Blocked(Cause(Code.ERROR, summary, ref, (str(error),)))

    async def _obstacle(self, ref: Ref, error: ApiError, waited: float) -> Cause | None:
        name = error.dead_webhook
        if name is None:
            return await self.traced(ref, error) if waited >= _DENIAL_PATIENCE else None
        async with self._lock:
            examined_at, cause = self._examined.get(name, (0.0, None))
            if time.monotonic() - examined_at > 1:
                cause = await self._examine(name, str(error), waited >= _FLAKY_PATIENCE)
                self._examined[name] = time.monotonic(), cause
        # Even a webhook that was just removed can linger in the server's cache for a moment.
        waited = min(waited, time.monotonic() - self._disarmed.get(name, -math.inf))
        return cause if waited >= _DEAD_PATIENCE else None

    async def _examine(self, name: str, message: str, keeps_failing: bool) -> Cause | None:
        """Disarms the webhook if it is the plan's own and dead. Otherwise says whose it is."""

        def named(snapshot: Snapshot) -> list[tuple[Webhook, str | None]]:
            found = [hook for hook in registrations.all_webhooks(snapshot) if hook.name == name]
            return [(hook, registrations.outage(snapshot, hook.service)) for hook in found]

        survey = self._run.survey.afresh()
        cause = refusals.unseen_webhook(name, message)
        for webhook, outage in await survey.settle(named):
            if not self._run.judge.review.is_own_registration(webhook.config):
                cause = refusals.dead_webhook(survey.snapshot, webhook, outage or message)
            else:
                if outage or keeps_failing:
                    await self.disarm(webhook)
                return None
        return cause

    async def disarm(self, webhook: Webhook) -> None:
        """Removes one entry, so that any live guards beside it go on guarding."""
        config = webhook.config
        place = f"/webhooks/{config.each('webhooks').index(webhook.spec)}"
        operations = [
            {"op": "test", "path": f"{place}/name", "value": webhook.name},
            {"op": "remove", "path": place},
        ]
        # Without the entry, nothing would tie one that was made during the run to the plan.
        self._run.consent.add(config)
        try:
            self._run.remember(await self._run.api.patch(config, operations))
        except ApiError as error:
            if error.status not in (404, 422):  # Those mean that it changed meanwhile.
                raise
        else:
            self._disarmed[webhook.name] = time.monotonic()
            self._run.emit(Notice(f"Removed dead webhook {webhook.name} from {config.ref}."))


class Editor:
    """Patches an object through admission, and again after a conflict."""

    def __init__(self, run: RunState, admission: Admission) -> None:
        self._run = run
        self._admission = admission

    async def edit(self, obj: Obj, change: Change, *, fresh: bool = False) -> Obj | None:
        """Sends the patch that `change` draws up, afresh after each conflict. None means gone."""
        run = self._run
        current = await run.reread(obj) if fresh else obj
        for attempt in range(1, _ATTEMPTS + 1):
            if current is None or not (patch := change(current)):
                break
            try:
                send = partial(run.api.patch, obj, patch)
                return run.remember(await self._admission.write(obj.ref, "update", send))
            except ApiError as error:
                before, current = current, await run.reread(obj)
                raced = current is None or current.resource_version != before.resource_version
                if not (raced and error.status in (404, 409, 422) and attempt < _ATTEMPTS):
                    summary = f"Could not update {obj.ref}"
                    raise await self._admission.failure(obj.ref, summary, error) from None
        return current

    async def remove_finalizers(self, obj: Obj, patterns: Collection[str]) -> None:
        """Removes matching finalizers, one entry at a time."""
        current = await self._run.reread(obj)
        for name in custom_finalizers(current) if current else ():
            if current and any(fnmatchcase(name, pattern) for pattern in patterns):
                current = await self.edit(current, partial(_removal_if_present, name))
                self._run.emit(Stripped(obj.ref, name))


def _removal_if_present(name: str, obj: Obj) -> list[Json]:
    return finalizer_removal(obj, name) if name in obj.finalizers else []
