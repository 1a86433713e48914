"""The two halves of any controller: a watch that fills a cache, and a queue of work."""

import heapq
import logging
import math
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import msgspec
import urllib3

from sandbox.client import Client
from sandbox.errors import ApiError
from sandbox.objects import Kind, Obj

log = logging.getLogger("sandbox")


def backoff(failures: int) -> float:
    return min(0.02 * 2.0 ** min(failures, 10), 1.0)


class Informer:
    """Mirrors a kind in `objects`, by UID, and calls `changed` after each change or removal."""

    def __init__(
        self,
        client: Client,
        kind: Kind,
        changed: Callable[[Obj], None],
        namespace: str | None = None,
    ) -> None:
        self.objects: dict[str, Obj] = {}
        self._client, self._kind, self._namespace = client, kind, namespace
        self._changed = changed
        self._stopped = threading.Event()
        self._stream: urllib3.BaseHTTPResponse | None = None

    def start(self) -> None:
        threading.Thread(target=self._run, daemon=True).start()

    def stop(self) -> None:
        self._stopped.set()
        if self._stream:
            with suppress(OSError, ValueError, RuntimeError):  # It has just ended by itself.
                self._stream.shutdown()

    def _run(self) -> None:
        failures = 0
        while not self._stopped.is_set():
            began = time.monotonic()
            with suppress(ApiError, urllib3.exceptions.HTTPError, OSError):
                self._follow(self._relist())
            failures = 0 if time.monotonic() - began > 1 else failures + 1
            self._stopped.wait(backoff(failures))

    def _relist(self) -> str:
        listing = self._client.listing(self._kind, self._namespace)
        before, self.objects = self.objects, {o["metadata"]["uid"]: o for o in listing["items"]}
        for uid, obj in (before | self.objects).items():
            if before.get(uid) != self.objects.get(uid):
                self._changed(obj)
        return str(listing["metadata"]["resourceVersion"])

    def _follow(self, version: str) -> None:
        api = self._client.api
        path = api.collection_path(self._kind, self._namespace)
        query = {"watch": "true", "resourceVersion": version}
        with api.open("GET", path, query=query, stream=True) as self._stream:
            if self._stopped.is_set():
                return
            for event in _events(self._stream):
                obj = event["object"]
                if event["type"] == "ERROR":
                    return
                if event["type"] == "DELETED":
                    self.objects.pop(obj["metadata"]["uid"], None)
                else:
                    self.objects[obj["metadata"]["uid"]] = obj
                self._changed(obj)


def _events(stream: urllib3.BaseHTTPResponse) -> Iterator[Obj]:
    rest = b""
    for chunk in stream.stream():
        *lines, rest = (rest + chunk).split(b"\n")
        yield from map(msgspec.json.decode, lines)


class WorkQueue:
    """Runs `handle(key)` on up to `workers` threads, never twice at once for one key.

    A handler returns the seconds after which to run again, or None. One that meets an ApiError
    is retried with backoff; any other exception is a bug, and is kept in `crashes`.
    """

    def __init__(
        self, handle: Callable[[str], float | None], workers: int, crashes: list[Exception]
    ) -> None:
        self._handle, self._crashes = handle, crashes
        self._pool = ThreadPoolExecutor(workers)
        self._changed = threading.Condition()
        self._timers: list[tuple[float, str]] = []
        self._due: dict[str, float] = {}
        self._busy: set[str] = set()
        self._again: set[str] = set()
        self._failures: dict[str, int] = {}
        self._stopped = False
        threading.Thread(target=self._dispatch, daemon=True).start()

    def add(self, key: str, delay: float = 0) -> None:
        due = time.monotonic() + delay
        with self._changed:
            if due < self._due.get(key, math.inf):
                self._due[key] = due
                heapq.heappush(self._timers, (due, key))
                self._changed.notify()

    def stop(self) -> None:
        """Returns once no handler is running."""
        with self._changed:
            self._stopped = True
            self._changed.notify()
        self._pool.shutdown(cancel_futures=True)

    def _dispatch(self) -> None:
        with self._changed:
            while not self._stopped:
                wait = self._timers[0][0] - time.monotonic() if self._timers else None
                if wait is None or wait > 0:
                    self._changed.wait(wait)
                    continue
                due, key = heapq.heappop(self._timers)
                if self._due.get(key) != due:
                    continue
                del self._due[key]
                if key in self._busy:
                    self._again.add(key)
                else:
                    self._busy.add(key)
                    self._pool.submit(self._work, key)

    def _work(self, key: str) -> None:
        with self._changed:
            # The handler is about to read the latest state, which covers changes so far.
            self._again.discard(key)
        delay = None
        try:
            delay = self._handle(key)
            self._failures.pop(key, None)
        except ApiError as error:
            log.debug("Will retry: %s", error)
            self._failures[key] = self._failures.get(key, 0) + 1
            delay = backoff(self._failures[key])
        except Exception as error:
            log.exception("A stand-in crashed")
            self._crashes.append(error)
        with self._changed:
            self._busy.remove(key)
            if key in self._again:
                self.add(key)
            elif delay is not None:
                self.add(key, delay)
