"""Sees to it that no wait for the server is silent, and that one hung API holds nothing up."""

import asyncio
import math
import time
from collections.abc import Awaitable, Callable, Coroutine, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from teardown.cluster.errors import ApiError, Silent, Unreachable
from teardown.cluster.retries import Retries
from teardown.model.request import ConnectionFlags

_NOTICE_AFTER = 5.0
_NOTICE_EVERY = 10.0
_LIMIT = 15.0
# An API that has just failed gets only a moment, or every look at the cluster would wait again.
_SECOND_CHANCE = 1.0
_MOMENT = 0.5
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
        is_chosen = request_timeout != ConnectionFlags().request_timeout
        self.limit = request_timeout if is_chosen else _LIMIT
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

    async def read(self, api: str, attempt: Callable[[], Coroutine[Any, Any, bytes]]) -> bytes:
        """Retries as any request does, unless this API has only just failed for good."""
        if time.monotonic() - self._failed_at.get(api, -math.inf) < _GRUDGE:
            brief = partial(self._limited, api, attempt, _SECOND_CHANCE)
            return await self._retries.call(brief, after=(Unreachable,))
        try:
            return await self._retries.call(partial(self._limited, api, attempt, self.limit))
        except ApiError as error:
            if error.status >= 500 and not error.dead_converter:
                self._failed_at[api] = time.monotonic()
            raise

    async def _limited(
        self, api: str, attempt: Callable[[], Coroutine[Any, Any, bytes]], limit: float
    ) -> bytes:
        """While the whole server is down, the API is not to blame."""
        task = asyncio.create_task(attempt())
        try:
            is_late = not (await asyncio.wait([task], timeout=limit))[0]
            # Both requests may only have been waiting for a login, so it gets a moment more.
            if is_late and await self._is_ready():
                await asyncio.wait([task], timeout=_MOMENT)
                if not task.done():
                    raise Silent(self._server, api, limit)
            return await task
        finally:
            task.cancel()
