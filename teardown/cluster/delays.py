"""Sees to it that no wait for the server is silent, and that one hung API holds nothing up."""

import asyncio
import math
import time
from collections.abc import Awaitable, Callable, Coroutine, Iterator
from contextlib import contextmanager
from typing import Any

from teardown.cluster.errors import ApiError, Silent
from teardown.cluster.retries import Retries
from teardown.model.request import ConnectionFlags

_NOTICE_AFTER = 5.0
_NOTICE_EVERY = 10.0
_LIMIT = 15.0
# An API that has just failed gets only a moment, or every look at the cluster would wait again.
_SECOND_CHANCE = 1.5
_GRUDGE = 120.0


class Delays:
    """Reports slow requests to `say`, and gives up on an API that alone does not answer."""

    def __init__(
        self,
        server: str,
        request_timeout: float,
        retries: Retries,
        is_ready: Callable[[], Awaitable[bool]],
    ) -> None:
        self.say: Callable[[str], object] = lambda text: None
        self._server = server
        self._retries = retries
        self._is_ready = is_ready
        is_raised = request_timeout > ConnectionFlags().request_timeout
        self._limit = request_timeout if is_raised else _LIMIT
        self._said_at = -math.inf
        self._failed_at: dict[str, float] = {}

    @contextmanager
    def noticed(self, what: str) -> Iterator[None]:
        loop = asyncio.get_running_loop()
        timer: asyncio.TimerHandle

        def notice() -> None:
            nonlocal timer
            # A first contact that fails ends the command within seconds, with its own message.
            if self._retries.contacted and time.monotonic() - self._said_at >= _NOTICE_EVERY:
                self._said_at = time.monotonic()
                self.say(f"Still waiting for the server to answer: {what}.")
            timer = loop.call_later(_NOTICE_AFTER, notice)

        timer = loop.call_later(_NOTICE_AFTER, notice)
        try:
            yield
        finally:
            timer.cancel()

    async def limited(self, api: str, read: Coroutine[Any, Any, bytes]) -> bytes:
        """While the whole server is down or throttling, the API is not to blame."""
        has_failed = time.monotonic() - self._failed_at.get(api, -math.inf) < _GRUDGE
        limit, task = _SECOND_CHANCE if has_failed else self._limit, asyncio.create_task(read)
        try:
            was_ready = True
            while not (await asyncio.wait([task], timeout=limit))[0]:
                # A server that has only just come back gets another turn.
                is_ready = not self._retries.is_throttled and await self._is_ready()
                if was_ready and is_ready and not task.done():
                    raise Silent(self._server, api, limit)
                was_ready = is_ready
            return task.result()
        except ApiError as error:
            if error.status >= 500 and not (has_failed or error.dead_converter):
                self._failed_at[api] = time.monotonic()
            raise
        finally:
            task.cancel()
