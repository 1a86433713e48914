"""Asks a cluster what it is, what it serves and who is calling."""

import asyncio
from typing import Any

from msgspec import Struct, json
from msgspec.structs import replace

from teardown.cluster.errors import ApiError
from teardown.cluster.http import JSON, Http
from teardown.model.errors import TeardownError
from teardown.model.kinds import Catalog, Kind
from teardown.model.objects import dig
from teardown.model.refs import GroupKind
from teardown.model.snapshot import Caller, Cluster, Permission

_AGGREGATED = f"{JSON};g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList,{JSON}"


class _ResponseKind(Struct):
    kind: str = ""


class _Resource(Struct, rename="camel"):
    resource: str
    scope: str = ""
    response_kind: _ResponseKind | None = None
    singular_resource: str = ""
    verbs: frozenset[str] | None = None
    short_names: tuple[str, ...] = ()


class _Version(Struct):
    version: str
    resources: tuple[_Resource, ...] = ()
    freshness: str = ""


class _Group(Struct):
    metadata: dict[str, Any] = {}
    versions: tuple[_Version, ...] = ()


class _Discovery(Struct):
    kind: str = ""
    items: tuple[_Group, ...] = ()


async def read_catalog(http: Http) -> Catalog:
    replies = await asyncio.gather(*(http.read(p, accept=_AGGREGATED) for p in ("/api", "/apis")))
    resources: dict[str, Kind] = {}
    dead = []
    for group in (group for reply in replies for group in _groups(http, reply)):
        name = group.metadata.get("name", "")
        for version in group.versions:
            if version.freshness == "Stale":
                dead.append(f"{version.version}.{name}")
                continue
            for kind in _kinds(name, version):
                if first := resources.get(kind.resource):
                    kind = replace(first, versions=first.versions + kind.versions)
                resources[kind.resource] = kind
    # Of two resources with one kind, the one that stores objects is what the kind means.
    kinds: dict[GroupKind, Kind] = {}
    for kind in sorted(resources.values(), key=lambda kind: not {"list", "delete"} <= kind.verbs):
        named = replace(kind, kind=f"{kind.kind}/{kind.plural}") if kind.gk in kinds else kind
        kinds[named.gk] = named
    return Catalog(kinds.values(), dead)


def _groups(http: Http, reply: bytes) -> tuple[_Group, ...]:
    if b"APIGroupDiscoveryList" not in reply:
        raise TeardownError(
            f"{http.connection.server} does not answer as Kubernetes 1.30 or later does. "
            "Check the server address and version."
        )
    return json.decode(reply, type=_Discovery).items


def _kinds(group: str, version: _Version) -> list[Kind]:
    return [
        Kind(
            group,
            resource.response_kind.kind,
            resource.resource,
            resource.scope == "Namespaced",
            (version.version,),
            resource.verbs or frozenset(),
            (resource.singular_resource, *resource.short_names),
        )
        for resource in version.resources
        if resource.response_kind and resource.response_kind.kind
    ]


async def read_cluster(http: Http) -> Cluster:
    try:
        uid = json.decode(await http.read("/api/v1/namespaces/kube-system"))["metadata"]["uid"]
    except ApiError as error:
        if error.status != 403 and not error.missing:
            raise
        uid = ""
    connection = http.connection
    return Cluster(connection.context, connection.server, uid, connection.ca_digest)


async def read_caller(http: Http) -> Caller:
    status = await _review(http, "authentication.k8s.io", "SelfSubjectReview", None)
    user = status.get("userInfo", {})
    pods = dig(user, "extra", "authentication.kubernetes.io/pod-uid") or [""]
    return Caller(user.get("username", ""), tuple(user.get("groups", ())), pods[0])


async def is_allowed(http: Http, permission: Permission) -> bool:
    spec = {"resourceAttributes": permission}
    status = await _review(http, "authorization.k8s.io", "SelfSubjectAccessReview", spec)
    return bool(status.get("allowed"))


async def _review(http: Http, group: str, kind: str, spec: object) -> Any:
    body = {"apiVersion": f"{group}/v1", "kind": kind} | ({"spec": spec} if spec else {})
    reply = await http.send("POST", f"/apis/{group}/v1/{kind.lower()}s", body, write=False)
    return json.decode(reply)["status"]
