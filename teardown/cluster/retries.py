"""The one place that decides whether, and when, a request is tried again."""

import asyncio
import math
import random
import time
from collections.abc import Awaitable, Callable
from typing import TypeVar

from teardown.cluster.errors import ApiError, Silent, Unreachable

T = TypeVar("T")

_FIRST_CONTACT = 3.0
_BROKEN_CONVERTER = 0.5
_WARM_UP = 10.0


class Retries:
    """Repeats a failed request with backoff, for a time that depends on the error."""

    def __init__(self) -> None:
        self.contacted = False
        self._warm_at = -math.inf
        self.outage_patience = 60.0
        self.error_patience = 6.0
        self._retrying: dict[object, BaseException] = {}

    @property
    def trouble(self) -> str:
        """The error of a request that is being retried, or was when it was cancelled."""
        return str(next(reversed(self._retrying.values()), ""))

    def be_patient(self) -> None:
        """Once deleting has begun, only the run's own timeout should end it."""
        self.outage_patience = math.inf
        self.error_patience = 60.0

    def note_break(self) -> None:
        self._warm_at = time.monotonic() + _WARM_UP

    def note_success(self) -> None:
        """The server's caches have filled, so only a 401 or 403 already in flight is retried."""
        self._warm_at = min(self._warm_at, time.monotonic() + 1)

    def patience(self, error: BaseException | None) -> float:
        """For how long a request that keeps failing this way is worth repeating."""
        if isinstance(error, Unreachable) and not error.lasting:
            return self.outage_patience if self.contacted else _FIRST_CONTACT
        if not isinstance(error, ApiError) or error.denied or error.dead_webhook:
            return 0
        if isinstance(error, Silent):
            return 0
        if error.dead_converter:
            return _BROKEN_CONVERTER
        if error.status == 429:
            return self.outage_patience
        if error.status >= 500:
            return self.error_patience
        # A server that has just restarted refuses everyone until its caches fill.
        warming_up = time.monotonic() < self._warm_at
        return _WARM_UP if warming_up and error.status in (401, 403) else 0

    async def call(
        self,
        attempt: Callable[[], Awaitable[T]],
        after: tuple[type[Exception], ...] = (ApiError, Unreachable),
    ) -> T:
        # Most requests succeed at once, and setting tenacity up costs as much as sending one.
        try:
            return await attempt()
        except after as error:
            if not self.patience(error):
                raise
            self._retrying[attempt] = error
            try:
                return await self._again(attempt, error)
            finally:
                if not (task := asyncio.current_task()) or not task.cancelling():
                    del self._retrying[attempt]

    async def _again(self, attempt: Callable[[], Awaitable[T]], first: Exception) -> T:
        import tenacity

        began: dict[type, float] = {}

        def error_of(state: tenacity.RetryCallState) -> BaseException | None:
            return state.outcome.exception() if state.outcome else None

        def pause(state: tenacity.RetryCallState) -> float:
            jitter = random.uniform(0.5, 1) * min(0.025 * 2 ** min(state.attempt_number, 7), 2)
            return float(getattr(error_of(state), "retry_after", 0) + jitter)

        def exhausted(state: tenacity.RetryCallState) -> bool:
            # A server that is back after an outage gets its full time to warm up.
            error, now = error_of(state), state.seconds_since_start or 0
            return now - began.setdefault(type(error), now) >= self.patience(error)

        async for trial in tenacity.AsyncRetrying(wait=pause, stop=exhausted, reraise=True):
            with trial:
                if trial.retry_state.attempt_number == 1:
                    raise first
                return await attempt()
        raise AssertionError("tenacity ends by raising")
