"""A stand-in aggregated API server, behind real APIServices.

The real API server authenticates, authorizes and audits each request before passing it on.
"""

import itertools
import json
import threading
from collections.abc import Iterator, Sequence
from typing import Self
from urllib.parse import parse_qsl, unquote, urlsplit

from sandbox import manifests as m
from sandbox.aggregated_kinds import Caller, Served
from sandbox.cluster import Sandbox
from sandbox.errors import ApiError
from sandbox.loopback import Listener, Reply, Request
from sandbox.objects import Obj, has_condition, key_of
from sandbox.waiting import wait_until

_POLL = 0.1
_DISCOVERY = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList"
_VERBS = {"GET": "get", "POST": "create", "PATCH": "patch", "DELETE": "delete"}
_REASONS = {404: "NotFound", 405: "MethodNotAllowed", 409: "Conflict", 410: "Expired"}


class AggregatedApi:
    """Serves `kinds`, in that order, while the Pod of its Deployment in `namespace` runs.

    The namespace must exist. Use it as a context manager, or call `start()` and `stop()`.
    """

    def __init__(
        self, sandbox: Sandbox, namespace: str, kinds: Sequence[Served], name: str = "apiserver"
    ) -> None:
        self._sandbox, self._kinds = sandbox, kinds
        self.service = m.service(name, namespace)
        self.deployment = m.deployment(name, namespace)
        self.api_services = [
            m.api_service(group, self.service, version)
            for group, version in sorted({tuple(kind.api_version.split("/")) for kind in kinds})
        ]
        # What each list answered, by the version that it gave, for a watch to start from.
        self._listings: dict[str, list[Obj]] = {"": [], "0": []}
        self._versions = itertools.count(10**9)
        self._stopped = threading.Event()

    def start(self) -> Self:
        """Returns once discovery shows every kind."""
        admin = self._sandbox.admin
        spec = admin.apply([self.service, self.deployment])[0]["spec"]
        context = self._sandbox.authority.server_context(spec["clusterIP"])
        self._listener = Listener(spec["clusterIP"], spec["ports"][0]["port"], context, self._reply)
        admin.wait_ready(self.deployment)
        admin.apply(self.api_services)
        wait_until(self._is_discovered, "the aggregated API")
        return self

    def stop(self) -> None:
        for api_service in self.api_services:
            self._sandbox.admin.delete(api_service)
        self._stopped.set()
        self._listener.stop()

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, *_: object) -> None:
        self.stop()

    def _is_discovered(self) -> bool:
        admin = self._sandbox.admin
        current = {
            f"{group['metadata']['name']}/{version['version']}"
            for group in admin.api.request("GET", "/apis", accept=_DISCOVERY)["items"]
            for version in group["versions"]
            if version.get("freshness") == "Current" and version.get("resources")
        }
        return all(kind.api_version in current for kind in self._kinds) and all(
            has_condition(admin.get(api_service), "Available") for api_service in self.api_services
        )

    def _reply(self, request: Request) -> Reply:
        if not self._sandbox.kubelet.running(self.deployment):
            return None
        try:
            answer = self._route(request)
        except ApiError as error:
            return error.code or 503, json.dumps(_failure(error, request.path)).encode()
        code = 201 if request.method == "POST" else 200
        return code, json.dumps(answer).encode() if isinstance(answer, dict) else answer

    def _route(self, request: Request) -> Obj | Iterator[bytes]:
        url = urlsplit(request.path)
        parts = [unquote(part) for part in url.path.split("/")[2:]]
        api_version, rest = "/".join(parts[:2]), parts[2:]
        kinds = {kind.plural: kind for kind in self._kinds if kind.api_version == api_version}
        if kinds and not rest:
            return _resource_list(api_version, list(kinds.values()))
        namespace = ""
        if len(rest) > 2 and rest[0] == "namespaces":
            namespace, rest = rest[1], rest[2:]
        if not kinds or rest[0] not in kinds or len(rest) > 2:
            raise ApiError(404, "the server could not find the requested resource")
        name = rest[1] if len(rest) > 1 else ""
        return self._serve(kinds[rest[0]], namespace, name, dict(parse_qsl(url.query)), request)

    def _serve(
        self, kind: Served, namespace: str, name: str, query: dict[str, str], request: Request
    ) -> Obj | Iterator[bytes]:
        verb = _VERBS.get(request.method, "update")
        if not name and verb != "create":
            reading = "watch" if "watch" in query else "list"
            verb = reading if verb == "get" else "deletecollection"
        if verb not in kind.verbs:
            raise ApiError(405, f"{verb} is not supported on {kind.plural}")
        if verb in ("list", "watch"):
            return self._read(kind, namespace, query, request)
        if verb == "get":
            return _shaped(kind.get(namespace, name), request)
        body = json.loads(request.body or "{}")
        dry_run = "dryRun" in query or (verb == "delete" and bool(body.get("dryRun")))
        if verb == "delete":
            return kind.delete(namespace, name, body, dry_run)
        if verb == "create" or "apply-patch" in request.headers.get("Content-Type", ""):
            return kind.put(body, dry_run)
        return kind.patch(namespace, name, body, dry_run)

    def _read(
        self, kind: Served, namespace: str, query: dict[str, str], request: Request
    ) -> Obj | Iterator[bytes]:
        caller = Caller(request.headers["X-Remote-User"], request.headers.get_all("X-Remote-Group"))
        name = query.get("fieldSelector", "").partition("metadata.name=")[2]

        def look() -> list[Obj]:
            found = kind.list(namespace, query.get("labelSelector", ""), caller)
            return [obj for obj in found if name in ("", obj["metadata"]["name"])]

        def events(before: list[Obj]) -> Iterator[bytes]:
            while not self._stopped.wait(_POLL):
                try:
                    after = look()
                except ApiError:
                    return
                for change, obj in _changes(before, after):
                    event = {"type": change, "object": _shaped(obj, request)}
                    yield json.dumps(event).encode() + b"\n"
                before = after

        if "sendInitialEvents" in query:  # The collector would wait 30 s for the end of the list.
            raise ApiError(422, "sendInitialEvents is not supported")
        if "watch" in query:
            if (start := self._listings.get(query.get("resourceVersion", ""))) is None:
                raise ApiError(410, "too old resource version")
            return events(start)
        version = str(next(self._versions))
        self._listings[version] = found = look()
        header = _shaped({"apiVersion": kind.api_version, "kind": kind.kind}, request)
        return header | {
            "kind": f"{header['kind']}List",
            "metadata": {"resourceVersion": version},
            "items": [_shaped(obj, request) for obj in found],
        }


def _resource_list(api_version: str, kinds: Sequence[Served]) -> Obj:
    resources = [
        {
            "name": kind.plural,
            "singularName": kind.plural.removesuffix("s"),
            "kind": kind.kind,
            "namespaced": kind.namespaced,
            "verbs": kind.verbs,
        }
        for kind in kinds
    ]
    header = {"apiVersion": "v1", "kind": "APIResourceList"}
    return header | {"groupVersion": api_version, "resources": resources}


def _shaped(obj: Obj, request: Request) -> Obj:
    if "as=PartialObjectMetadata" not in request.headers.get("Accept", ""):
        return obj
    header = {"apiVersion": "meta.k8s.io/v1", "kind": "PartialObjectMetadata"}
    return header | {"metadata": obj.get("metadata", {})}


def _changes(before: list[Obj], after: list[Obj]) -> Iterator[tuple[str, Obj]]:
    old, new = (
        {(key_of(o), o["metadata"].get("uid")): o for o in objs} for objs in (before, after)
    )
    yield from (("DELETED", obj) for key, obj in old.items() if key not in new)
    for key, obj in new.items():
        if old.get(key) != obj:
            yield "MODIFIED" if key in old else "ADDED", obj


def _failure(error: ApiError, path: str) -> Obj:
    return {
        "apiVersion": "v1",
        "kind": "Status",
        "status": "Failure",
        "code": error.code,
        "reason": _REASONS.get(error.code, ""),
        "message": str(error),
        "details": {"name": unquote(urlsplit(path).path.rpartition("/")[2])},
    }
