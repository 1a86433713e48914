"""Fills a snapshot with the answers to the questions asked of it."""

import asyncio
import time
from collections import Counter
from collections.abc import Callable, Iterable
from typing import TypeVar

from teardown.cluster import discovery, wire
from teardown.cluster.api import Api, finalizer_removal
from teardown.cluster.errors import ApiError
from teardown.model import kinds
from teardown.model.snapshot import (
    EVERYTHING,
    EVERYWHERE,
    FEW_LOOKUPS,
    Failure,
    Listing,
    Lookup,
    Permission,
    Probe,
    Query,
    Snapshot,
)

T = TypeVar("T")

# Past this many namespaces, one list across the cluster is cheaper than one in each.
FEW_NAMESPACES = 4

# Rules nearly always go on to read these bodies, and fetching them at once saves a round trip.
_SMALL_BODIES = {*kinds.BINDINGS, *kinds.ROLES, *kinds.REGISTRATIONS}
_LOCAL_BODIES = {*kinds.WORKLOADS, kinds.SERVICE, kinds.CLAIM, kinds.LEASE, kinds.ENDPOINT_SLICE}


class Survey:
    def __init__(self, api: Api, snapshot: Snapshot) -> None:
        self.api = api
        self.snapshot = snapshot

    @classmethod
    async def begin(cls, api: Api) -> "Survey":
        catalog, cluster, caller, is_admin = await asyncio.gather(
            api.discover(),
            discovery.read_cluster(api.http),
            discovery.read_caller(api.http),
            discovery.is_allowed(api.http, EVERYTHING),
        )
        snapshot = Snapshot(cluster, caller, catalog, time.time())
        snapshot.answers[EVERYTHING] = _verdict(is_admin)
        return cls(api, snapshot)

    async def afresh(self, *, discover: bool = False) -> "Survey":
        """An empty survey of the same cluster, for looking again."""
        old = self.snapshot
        catalog = await self.api.discover() if discover else old.catalog
        return Survey(self.api, Snapshot(old.cluster, old.caller, catalog, time.time()))

    async def settle(self, reading: Callable[[Snapshot], T]) -> T:
        """Repeats a pure reading of the snapshot until it asks for nothing more."""
        while True:
            self.snapshot.wanted.clear()
            result = reading(self.snapshot)
            if not self.snapshot.wanted:
                return result
            await asyncio.gather(*map(self._answer, self._merged(self.snapshot.wanted)))

    def _merged(self, queries: Iterable[Query]) -> set[Query]:
        """Trades many narrow questions for one wide one, unless that one has failed."""
        tried = self.snapshot.answers
        merged: set[Query] = set()
        lookups = [query for query in queries if isinstance(query, Lookup)]
        crowds = Counter(lookup.ref.gk for lookup in lookups)
        for query in queries:
            if isinstance(query, Lookup) and crowds[query.ref.gk] > FEW_LOOKUPS:
                listing = Listing(query.ref.gk, query.ref.namespace, True)
                merged.add(query if listing in tried or query.ref.gk == kinds.CRD else listing)
            else:
                merged.add(query)

        listings = [query for query in merged if isinstance(query, Listing) and not query.fields]
        spread = Counter((listing.gk, listing.bodies) for listing in listings)
        for narrow in listings:
            wide = Listing(narrow.gk, EVERYWHERE, narrow.bodies)
            crowded = spread[narrow.gk, narrow.bodies] > FEW_NAMESPACES
            if wide not in tried and (crowded or wide in merged):
                merged.discard(narrow)
                merged.add(wide)
        for listing in [query for query in merged if isinstance(query, Listing) and query.bodies]:
            merged.discard(Listing(listing.gk, listing.namespace))
        return merged

    async def _answer(self, query: Query) -> None:
        snapshot = self.snapshot
        failure = None
        try:
            match query:
                case Listing():
                    await self._list(query)
                case Lookup():
                    obj = await self.api.get(query.ref)
                    snapshot.add([obj] if obj else [])
                case Permission():
                    failure = _verdict(await discovery.is_allowed(self.api.http, query))
                case Probe():
                    await self._probe(query)
        except ApiError as error:
            failure = Failure(str(error), forbidden=error.means(403))
        snapshot.answers[query] = failure

    async def _list(self, listing: Listing) -> None:
        gk, namespace = listing.gk, listing.namespace
        bodies = listing.bodies or gk in _SMALL_BODIES or (gk in _LOCAL_BODIES and bool(namespace))
        sealed = wire.holds_secrets(await self.api.kind(gk))
        objects, _ = await self.api.list_all(
            gk, namespace, bodies=bodies and not sealed, fieldSelector=listing.fields
        )
        if sealed:
            for obj in objects:
                obj.body = {}
        self.snapshot.add(objects)
        if bodies and not listing.fields:
            self.snapshot.answers[Listing(gk, namespace, True)] = None

    async def _probe(self, probe: Probe) -> None:
        obj = self.snapshot.by_ref[probe.ref]
        if probe.finalizer:
            await self.api.patch(obj, finalizer_removal(obj, probe.finalizer), dry_run=True)
        else:
            await self.api.delete(obj.ref, obj.uid, dry_run=True)


def _verdict(allowed: bool) -> Failure | None:
    return None if allowed else Failure("not permitted", forbidden=True)
