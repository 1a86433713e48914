"""Kubernetes verbs on kinds and objects."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from functools import partial
from typing import Literal, TypeVar
from urllib.parse import quote

from msgspec import json
from msgspec.structs import replace

from teardown.cluster import discovery, wire
from teardown.cluster.errors import ApiError, Unrouted
from teardown.cluster.http import JSON, WATCH_SECONDS, Http
from teardown.model.errors import TeardownError
from teardown.model.kinds import CRD, Catalog, Kind, is_custom
from teardown.model.objects import Json, Obj, selects
from teardown.model.refs import GroupKind, Ref
from teardown.parsing.label_selectors import parse_selector

METADATA = f"{JSON};as=PartialObjectMetadata;g=meta.k8s.io;v=v1,{JSON}"
_METADATA_LIST = f"{JSON};as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,{JSON}"
_PAGE = {False: 10_000, True: 1_000}
_RESTARTS = 8

T = TypeVar("T")
Decode = Callable[[Kind, bytes], tuple[list[T], wire.ListMetadata]]
Policy = Literal["Background", "Orphan"]


class Api:
    """Reads and writes objects by their address."""

    def __init__(self, http: Http) -> None:
        self.http = http
        # Kinds are remembered after their CRD goes, so that their absence can be checked.
        self._kinds: dict[GroupKind, Kind] = {}
        self.catalog = Catalog(())
        self._stored: dict[GroupKind, asyncio.Task[Kind]] = {}
        self._rediscovery: asyncio.Task[Catalog] | None = None

    async def discover(self) -> Catalog:
        catalog = self.catalog = await discovery.read_catalog(self.http)
        self._kinds |= catalog.kinds
        return catalog

    async def kind(self, gk: GroupKind) -> Kind:
        """A kind at its storage version, which works even when its converter is dead."""
        kind = self._kinds.get(gk)
        if kind is None:
            raise TeardownError(f"The cluster does not serve the kind {gk[1]} of group '{gk[0]}'.")
        if len(kind.versions) == 1 or not is_custom(kind.group):
            return kind
        if gk not in self._stored:
            self._stored[gk] = asyncio.create_task(self._at_storage_version(kind))
        return await asyncio.shield(self._stored[gk])

    async def _at_storage_version(self, kind: Kind) -> Kind:
        try:
            crd = await self.get(kind.crd) if CRD in self._kinds else None
        except TeardownError:
            return kind
        versions = crd.each("spec", "versions") if crd else []
        stored = [v["name"] for v in versions if v["storage"] and v["served"]]
        return replace(kind, versions=(*stored, *kind.versions))

    async def _locate(self, ref: Ref) -> tuple[Kind, str]:
        if ref.name in ("", ".", ".."):  # The server would read these as the whole collection.
            raise TeardownError(f"'{ref.name}' is not the name of a {ref.kind}.")
        kind = await self.kind(ref.gk)
        return kind, f"{_collection(kind, ref.namespace)}/{quote(ref.name, safe='')}"

    async def list_all(
        self, gk: GroupKind, namespace: str, *, bodies: bool = False, **selectors: str
    ) -> tuple[list[Obj], str]:
        """A consistent list, and the version from which to watch it."""
        kind = await self.kind(gk)
        params = {key: value for key, value in selectors.items() if value}
        decode = wire.decode_page if bodies else wire.decode_metadata_page
        found, version = await self._list(kind, namespace, params, bodies, decode)
        if "labelSelector" in params:  # Some aggregated servers ignore it.
            selector = parse_selector(params["labelSelector"])
            found = [obj for obj in found if selects(selector, obj.labels)]
        return found, version

    async def documents(self, gk: GroupKind, namespace: str) -> list[Json]:
        """Whole objects, secret values included."""
        found, _ = await self._list(await self.kind(gk), namespace, {}, True, wire.decode_documents)
        return found

    async def _list(
        self, kind: Kind, namespace: str, params: dict[str, str], bodies: bool, decode: Decode[T]
    ) -> tuple[list[T], str]:
        async def pages(limit: int) -> tuple[list[T], str]:
            path, accept = _collection(kind, namespace), JSON if bodies else _METADATA_LIST
            query = params | {"limit": str(limit)}
            found: list[T] = []
            while True:
                page, metadata = decode(kind, await self._read(kind, path, query, accept))
                found += page
                if not metadata.next_page:
                    return found, metadata.resource_version
                query["continue"] = metadata.next_page

        for _ in range(_RESTARTS):
            try:
                return await self._routed(kind, None, partial(pages, _PAGE[bodies]))
            except ApiError as error:
                if error.means(404):
                    return [], ""
                if error.status != 410:
                    raise
                await asyncio.sleep(0.1)
        # Continue tokens keep expiring: ask for it all at once.
        return await pages(0)

    async def _read(self, kind: Kind, path: str, query: dict[str, str], accept: str) -> bytes:
        # Another server, or a converter, may stand behind any kind that is not built in.
        api = f"{kind.versions[0]}.{kind.group}" if is_custom(kind.group) else ""
        return await self.http.send("GET", path, None, params=query, accept=accept, api=api)

    async def _routed(self, kind: Kind, name: str | None, request: Callable[[], Awaitable[T]]) -> T:
        """Lets a 404 through only if it names what is missing, or the kind is withdrawn."""

        async def attempt() -> T:
            try:
                return await request()
            except ApiError as error:
                is_named = bool(name and error.missing)
                if not error.means(404) or is_named or await self._is_withdrawn(kind):
                    raise
                raise Unrouted(self.http.connection.server, error) from None

        return await self.http.retries.call(attempt, after=(Unrouted,))

    async def _is_withdrawn(self, kind: Kind) -> bool:
        # All the objects of a kind meet their 404 together, and share one look.
        if self._rediscovery is None or self._rediscovery.done():
            self._rediscovery = asyncio.create_task(self.discover())
        try:
            catalog = await asyncio.shield(self._rediscovery)
        except ApiError:
            return False
        return catalog.get(kind.gk) is None and catalog.dead_service(kind.group) is None

    async def raw(self, ref: Ref, accept: str = JSON) -> bytes | None:
        kind, path = await self._locate(ref)
        try:
            return await self._routed(kind, ref.name, partial(self._read, kind, path, {}, accept))
        except ApiError as error:
            if error.means(404):
                return None
            raise

    async def get(self, ref: Ref) -> Obj | None:
        kind = await self.kind(ref.gk)
        reply = await self.raw(ref, METADATA if wire.holds_secrets(kind) else JSON)
        return wire.decode_object(kind, reply) if reply else None

    async def watch(
        self, gk: GroupKind, namespace: str, version: str
    ) -> AsyncIterator[tuple[str, Obj]]:
        kind = await self.kind(gk)
        params = {"watch": "true", "allowWatchBookmarks": "true"}
        while True:
            began, query = time.monotonic(), params | {"resourceVersion": version}
            async for lines in self.http.lines(_collection(kind, namespace), query, METADATA):
                for event in map(wire.decode_event, lines):
                    if event.type == "ERROR":
                        code = json.decode(event.object).get("code", 500)
                        raise ApiError(self.http.connection.server, code, bytes(event.object))
                    obj = wire.to_object(kind, wire.decode_partial(event.object).metadata)
                    version = obj.resource_version
                    yield event.type, obj
            # Only a watch that ran its time is resumed. After any other end, a list is safer.
            if not version or time.monotonic() - began < WATCH_SECONDS - 1:
                return

    async def delete(
        self,
        ref: Ref,
        uid: str,
        *,
        version: str = "",
        policy: Policy = "Background",
        dry_run: bool = False,
        before_retry: Callable[[], Awaitable[None]] | None = None,
    ) -> Obj | None:
        """Returns the object if it is still terminating, and None if it is gone."""
        pins = {name: pin for name, pin in (("uid", uid), ("resourceVersion", version)) if pin}
        # With a body, the server ignores options in the query: dryRun must go here.
        options: Json = {"propagationPolicy": policy, "preconditions": pins}
        if dry_run:
            options["dryRun"] = ["All"]
        try:
            return await self._delete(ref, options, before_retry)
        except ApiError as error:
            mirrors = self.catalog.with_mirrors(ref.gk)[1:]
            if not (mirrors and error.means(403)):
                raise
        # A project's admin may delete only the Project, which reports success at once.
        await self._delete(mirrors[0].ref(ref.namespace, ref.name), options, before_retry)
        live = await self.get(ref)
        return live if live and live.uid == uid else None

    async def _delete(
        self, ref: Ref, options: Json, before_retry: Callable[[], Awaitable[None]] | None
    ) -> Obj | None:
        kind, path = await self._locate(ref)
        send = partial(
            self.http.send, "DELETE", path, options, accept=METADATA, before_retry=before_retry
        )
        try:
            reply = await self._routed(kind, ref.name, send)
        except ApiError as error:
            if error.means(404):
                return None
            raise
        answer = wire.decode_partial(reply)
        # Some kinds answer a completed delete with the object, which then has no timestamp.
        if answer.kind == "Status" or answer.metadata.deletion_timestamp is None:
            return None
        return wire.to_object(kind, answer.metadata)

    async def patch(self, obj: Obj, change: Json | list[Json], *, dry_run: bool = False) -> Obj:
        """Sends a merge patch, or a JSON Patch if `change` is a list."""
        kind, path = await self._locate(obj.ref)
        form = "merge" if isinstance(change, dict) else "json"
        send = partial(
            self.http.send,
            "PATCH",
            path,
            _pinned(change, obj.uid),
            params=_writing(dry_run),
            accept=METADATA if wire.holds_secrets(kind) else JSON,
            content_type=f"application/{form}-patch+json",
        )
        return wire.decode_object(kind, await self._routed(kind, obj.ref.name, send))

    async def rehearse(
        self, method: str, ref: Ref, body: Json, user: str, stage: str = "All"
    ) -> None:
        """A dry run, as another user if one is given. A delete must also say so in its body."""
        _, path = await self._locate(ref)
        await self.http.send(
            method,
            path,
            body,
            params=_writing(dry_run=True) | {"dryRun": stage},
            accept=METADATA,
            content_type="application/merge-patch+json" if method == "PATCH" else JSON,
            user=user,
        )

    async def create(self, ref: Ref, manifest: Json, *, dry_run: bool = False) -> Obj:
        kind = await self.kind(ref.gk)
        written = replace(kind, versions=(manifest["apiVersion"].rpartition("/")[2],))
        path = _collection(written, ref.namespace)
        reply = await self.http.send("POST", path, manifest, params=_writing(dry_run))
        return wire.decode_object(kind, reply)

    async def log(self, pod: Ref, container: str) -> str:
        _, path = await self._locate(pod)
        params = {"container": container, "tailLines": "20", "limitBytes": "8000"}
        return (await self.http.read(f"{path}/log", params, "*/*")).decode(errors="replace")


def _writing(dry_run: bool) -> dict[str, str]:
    return {"fieldManager": "teardown"} | ({"dryRun": "All"} if dry_run else {})


def _collection(kind: Kind, namespace: str) -> str:
    root = "/apis" if kind.group else "/api"
    scope = f"/namespaces/{quote(namespace, safe='')}" if kind.namespaced and namespace else ""
    return f"{root}/{kind.api_version}{scope}/{kind.plural}"


def finalizer_removal(obj: Obj, name: str) -> list[Json]:
    place = f"/metadata/finalizers/{obj.finalizers.index(name)}"
    return [{"op": "test", "path": place, "value": name}, {"op": "remove", "path": place}]


def _pinned(patch: Json | list[Json], uid: str) -> Json | list[Json]:
    """A UID cannot change, so a patch that states it fails on a namesake."""
    if not uid:
        return patch
    if isinstance(patch, list):
        return [{"op": "test", "path": "/metadata/uid", "value": uid}, *patch]
    return patch | {"metadata": patch.get("metadata", {}) | {"uid": uid}}
