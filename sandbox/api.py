"""HTTP to the API server: requests, watch streams, and the paths of kinds."""

import copy
import ssl
from pathlib import Path
from typing import NamedTuple, Self
from urllib.parse import quote, urlencode

import msgspec
import urllib3

from sandbox.errors import ApiError
from sandbox.objects import Kind, Obj, kind_of, type_of

JSON = "application/json"


class Resource(NamedTuple):
    plural: str
    namespaced: bool


class Api:
    """A thread-safe connection as one user. `agent` is its user agent and field manager."""

    def __init__(self, server: str, ca: Path, token: str, agent: str = "kubectl") -> None:
        self.server, self.ca, self.token, self.agent = server, ca, token, agent
        self._pool = urllib3.connection_from_url(
            server,
            maxsize=64,
            retries=False,
            timeout=60,
            ssl_context=ssl.create_default_context(cafile=ca),
        )
        # Never evicted, so that an object can still be named after its CRD has gone.
        self._resources: dict[tuple[str, str], Resource] = {}

    def acting_as(self, token: str, agent: str) -> Self:
        other = copy.copy(self)
        other.token, other.agent = token, agent
        return other

    def close(self) -> None:
        self._pool.close()

    def open(
        self,
        method: str,
        path: str,
        body: object = None,
        *,
        query: dict[str, str] | None = None,
        content_type: str = JSON,
        accept: str = JSON,
        stream: bool = False,
    ) -> urllib3.BaseHTTPResponse:
        headers = {
            "Authorization": f"Bearer {self.token}",
            "User-Agent": self.agent,
            "Content-Type": content_type,
            "Accept": accept,
        }
        try:
            response = self._pool.urlopen(
                method,
                f"{path}?{urlencode(query)}" if query else path,
                body=None if body is None else msgspec.json.encode(body),
                headers=headers,
                preload_content=not stream,
                timeout=None if stream else 60,
            )
        except urllib3.exceptions.HTTPError as error:
            raise ApiError(0, f"{method} {path}: {error}") from error
        if response.status >= 400:
            detail = response.data.decode(errors="replace")
            raise ApiError(response.status, f"{method} {path}: {detail}")
        return response

    def request(
        self,
        method: str,
        path: str,
        body: object = None,
        *,
        query: dict[str, str] | None = None,
        content_type: str = JSON,
        accept: str = JSON,
    ) -> Obj:
        reply = self.open(method, path, body, query=query, content_type=content_type, accept=accept)
        result: Obj = msgspec.json.decode(reply.data)
        return result

    def resource(self, kind: Kind) -> Resource:
        """Raises a 404 for a kind that the server has never been seen to serve."""
        api_version, name = key = type_of(kind)
        if key not in self._resources:
            for each in self.request("GET", _root(api_version))["resources"]:
                if "/" not in each["name"]:
                    found = Resource(each["name"], each["namespaced"])
                    self._resources[api_version, each["kind"]] = found
        if key not in self._resources:
            raise ApiError(404, f"{api_version} has no kind {name}")
        return self._resources[key]

    def learn(self, crd: Obj) -> None:
        spec = crd["spec"]
        resource = Resource(spec["names"]["plural"], spec["scope"] == "Namespaced")
        for version in spec["versions"]:
            self._resources[f"{spec['group']}/{version['name']}", spec["names"]["kind"]] = resource

    def collection_path(self, kind: Kind, namespace: str | None = None) -> str:
        resource = self.resource(kind)
        scope = f"/namespaces/{namespace}" if namespace and resource.namespaced else ""
        return f"{_root(type_of(kind)[0])}{scope}/{resource.plural}"

    def path(self, obj: Obj, subresource: str = "") -> str:
        meta = obj["metadata"]
        collection = self.collection_path(kind_of(obj), meta.get("namespace", "default"))
        return f"{collection}/{quote(meta['name'], safe='')}/{subresource}".removesuffix("/")


def _root(api_version: str) -> str:
    return "/api/v1" if api_version == "v1" else f"/apis/{api_version}"
