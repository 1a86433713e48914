"""Fills a snapshot with the answers to the questions asked of it."""

import asyncio
import time
from collections import Counter
from collections.abc import Callable, Iterable
from copy import copy
from typing import TypeVar

from teardown.cluster import discovery, wire
from teardown.cluster.api import Api
from teardown.cluster.errors import ApiError
from teardown.cluster.probes import refusal_of
from teardown.model import kinds
from teardown.model.snapshot import (
    EVERYTHING,
    EVERYWHERE,
    FEW_LOOKUPS,
    Forbidden,
    Listing,
    Lookup,
    Permission,
    Probe,
    Query,
    Snapshot,
    Unseen,
)

T = TypeVar("T")

# Past this many namespaces, one list across the cluster is cheaper than one in each.
_FEW_NAMESPACES = 4

# Rules nearly always go on to read these bodies, and fetching them at once saves a round trip.
_SMALL_BODIES = {*kinds.BINDINGS, *kinds.ROLES, *kinds.REGISTRATIONS}
_LOCAL_BODIES = {*kinds.WORKLOADS, kinds.SERVICE, kinds.CLAIM, kinds.LEASE, kinds.ENDPOINT_SLICE}


class Survey:
    """A snapshot, with the connection that fills it."""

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
        snapshot.answers[EVERYTHING] = None if is_admin else Forbidden()
        return cls(api, snapshot)

    def afresh(self) -> "Survey":
        """An empty survey of the same cluster, which need not ask what the caller may do."""
        old = self.snapshot
        snapshot = Snapshot(old.cluster, old.caller, self.api.catalog, time.time())
        snapshot.answers = {
            query: answer
            for query, answer in old.answers.items()
            if isinstance(query, Permission) or isinstance(answer, Forbidden)
        }
        return Survey(self.api, snapshot)

    async def settle(self, reading: Callable[[Snapshot], T]) -> T:
        """Repeats a pure reading of the snapshot until it asks for nothing more."""
        while True:
            self.snapshot.begin_round()
            result = reading(self.snapshot)
            if not self.snapshot.wanted:
                return result
            await asyncio.gather(*map(self._answer, self._merged(self.snapshot.wanted)))

    async def fetch_ahead(self, reading: Callable[[Snapshot], object], earlier: Snapshot) -> None:
        """Fetches discovery, and what a reading asks of an earlier snapshot, in one round trip."""
        snapshot, guess = self.snapshot, copy(earlier)
        guess.catalog, guess.answers, guess.gone = snapshot.catalog, snapshot.answers, snapshot.gone
        guess.wanted, guess.gaps = set(), snapshot.gaps
        reading(guess)
        tasks = {q: asyncio.create_task(self._answer(q)) for q in self._merged(guess.wanted)}
        catalog = await self.api.discover()
        for query in [q for q in tasks if isinstance(q, Listing) and not catalog.get(q.gk)]:
            tasks.pop(query).cancel()
        await asyncio.gather(*tasks.values())
        snapshot.catalog = catalog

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

        listings = [q for q in merged if isinstance(q, Listing) and not (q.fields or q.labels)]
        spread = Counter((listing.gk, listing.bodies) for listing in listings)
        for narrow in listings:
            wide = Listing(narrow.gk, EVERYWHERE, narrow.bodies)
            crowded = spread[narrow.gk, narrow.bodies] > _FEW_NAMESPACES
            if wide not in tried and (crowded or wide in merged):
                merged.discard(narrow)
                merged.add(wide)
        for listing in [query for query in merged if isinstance(query, Listing)]:
            wider = Listing(listing.gk, listing.namespace, bodies=not listing.labels)
            if wider != listing and wider in merged and not listing.fields:
                merged.discard(listing)
        return merged

    async def _answer(self, query: Query) -> None:
        snapshot = self.snapshot
        answer: Unseen | None = None
        if isinstance(query, Permission):
            allowed = await discovery.is_allowed(self.api.http, query)
            snapshot.answers[query] = None if allowed else Forbidden()
            return
        kind = snapshot.catalog.kinds[query.gk if isinstance(query, Listing) else query.ref.gk]
        try:
            match query:
                case Listing():
                    await self._list(query, wire.holds_secrets(kind))
                case Lookup():
                    snapshot.add(filter(None, [await self.api.get(query.ref)]))
                case Probe():
                    answer = await refusal_of(self.api, snapshot.by_ref[query.ref], query)
        except ApiError as error:
            answer = error.unseen(kind.resource)
        snapshot.answers[query] = answer

    async def _list(self, listing: Listing, sealed: bool) -> None:
        gk, namespace, fields, labels = (
            listing.gk,
            listing.namespace,
            listing.fields,
            listing.labels,
        )
        bodies = listing.bodies or gk in _SMALL_BODIES or (gk in _LOCAL_BODIES and bool(namespace))
        objects, _ = await self.api.list_all(
            gk, namespace, bodies=bodies and not sealed, fieldSelector=fields, labelSelector=labels
        )
        for obj in objects if sealed else ():
            obj.body = {}
        self.snapshot.add(objects)
        if bodies and not (fields or labels):
            self.snapshot.answers[Listing(gk, namespace, True)] = None
