"""Learns when objects go, with one watch for each kind that is being waited for."""

import asyncio
from collections import defaultdict
from collections.abc import Container, Iterable

from teardown.cluster.api import Api
from teardown.cluster.errors import ApiError, Unreachable
from teardown.model.objects import Identity, Obj
from teardown.model.refs import GroupKind, Ref
from teardown.model.snapshot import EVERYWHERE

_POLL = 1.0
_RECONNECT = 0.1

Scope = tuple[GroupKind, str]


class Tracker:
    """Waits for objects to go. `surveyed` are those that are older than any list made here."""

    def __init__(self, api: Api, expected: Iterable[Ref], surveyed: Container[Identity]) -> None:
        self._api = api
        self._surveyed = surveyed
        self._namespaces: dict[GroupKind, set[str]] = defaultdict(set)
        for ref in expected:
            self._namespaces[ref.gk].add(ref.namespace)
        self._narrow_only: set[GroupKind] = set()
        self._follows: dict[Scope, _Follow] = {}

    def close(self) -> None:
        for follow in self._follows.values():
            follow.task.cancel()

    async def gone(self, obj: Obj) -> None:
        """Returns once this very object no longer exists."""
        gk, namespace = obj.ref.gk, obj.ref.namespace
        wide = len(self._namespaces[gk]) > 1 and gk not in self._narrow_only
        scope = (gk, EVERYWHERE if wide else namespace)
        if scope not in self._follows or self._follows[scope].task.done():
            self._follows[scope] = _Follow(self._api, scope)
        try:
            await self._follows[scope].absence(obj.id, obj.id in self._surveyed)
        except ApiError as error:
            if error.status != 403:
                raise
            if wide:
                self._narrow_only.add(gk)
                return await self.gone(obj)
            while (live := await self._api.get(obj.ref)) and live.uid == obj.uid:
                await asyncio.sleep(_POLL)

    async def refresh(self) -> None:
        """Asks the server afresh, in case a watch has died unnoticed."""
        await asyncio.gather(*(each.refresh() for each in self._follows.values()))

    def abandon(self, key: Identity, error: Exception) -> None:
        """Makes whoever waits for an object raise instead."""
        for follow in self._follows.values():
            follow.fail([key], error)


class _Follow:
    """Lists and watches one kind. Absence from a list counts only for an object that is older."""

    def __init__(self, api: Api, scope: Scope) -> None:
        self._api = api
        self._scope = scope
        self._waiters: dict[Identity, list[asyncio.Future[None]]] = defaultdict(list)
        self._present: set[Identity] = set()
        self._deleted: set[Identity] = set()
        self._older: set[Identity] = set()
        self._listed = False
        self._doubt = asyncio.Event()
        self.task = asyncio.create_task(self._run())

    async def absence(self, key: Identity, older_than_lists: bool) -> None:
        if key in self._deleted or (older_than_lists and self._listed and key not in self._present):
            return
        if older_than_lists:
            self._older.add(key)
        waiter = asyncio.get_running_loop().create_future()
        self._waiters[key].append(waiter)
        if key not in self._present:
            self._doubt.set()
        await waiter

    def _depart(self, key: Identity) -> None:
        self._deleted.add(key)
        self._present.discard(key)
        for waiter in self._waiters.pop(key, ()):
            if not waiter.done():
                waiter.set_result(None)

    async def _run(self) -> None:
        try:
            while True:
                await self._list_and_watch()
        except Exception as error:
            self.fail(list(self._waiters), error)

    def fail(self, keys: list[Identity], error: Exception) -> None:
        for waiter in (waiter for key in keys for waiter in self._waiters.pop(key, ())):
            if not waiter.done():
                waiter.set_exception(error)

    async def refresh(self) -> None:
        if self._waiters:
            await self._list()

    async def _list(self) -> tuple[set[Identity], str]:
        known = self._present | self._waiters.keys()
        objects, version = await self._api.list_all(*self._scope)
        present = {obj.id for obj in objects}
        for key in (known | self._older) - present:
            self._depart(key)
        return present, version

    async def _list_and_watch(self) -> None:
        self._present, version = await self._list()
        self._listed = True
        # Either ends in a new list: the watch breaking, or a wait that it can never answer.
        tasks = [asyncio.create_task(job) for job in (self._watch(version), self._doubted())]
        try:
            done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
            done.pop().result()
        finally:
            for task in tasks:
                task.cancel()

    async def _doubted(self) -> None:
        while not self._waiters.keys() - self._present:
            self._doubt.clear()
            await self._doubt.wait()

    async def _watch(self, version: str) -> None:
        pause = _RECONNECT
        try:
            async for change, obj in self._api.watch(*self._scope, version):
                if change == "DELETED":
                    self._depart(obj.id)
                elif change != "BOOKMARK":
                    self._present.add(obj.id)
        except ApiError as error:
            pause = _RECONNECT if error.status == 410 else max(_POLL, error.retry_after)
        except Unreachable:
            pass
        await asyncio.sleep(pause)
        while not self._waiters:  # Nothing is worth a list until someone waits again.
            self._listed = False
            self._present.clear()
            self._doubt.clear()
            await self._doubt.wait()
