"""Whether an Argo CD Application deploys to this cluster."""

from base64 import b64decode
from contextlib import suppress
from urllib.parse import urlsplit

import msgspec

from teardown.cluster.api import Api
from teardown.cluster.errors import ApiError
from teardown.model import kinds
from teardown.model.objects import Obj
from teardown.model.snapshot import Cluster

_HERE = {"kubernetes.default.svc", "kubernetes.default.svc.cluster.local"}
_CLUSTER_SECRETS = "argocd.argoproj.io/secret-type=cluster"


class _Address(msgspec.Struct):
    """The Secret's other keys hold credentials, and are not decoded."""

    name: str = ""
    server: str = ""


class _Secret(msgspec.Struct):
    data: _Address = msgspec.field(default_factory=_Address)


def elsewhere(cluster: Cluster, app: Obj) -> str | None:
    """The destination, unless the Application itself shows it to be this cluster."""
    if server := app.field("spec", "destination", "server"):
        return None if is_here(cluster, str(server)) else str(server)
    name = app.field("spec", "destination", "name")
    return None if name == "in-cluster" else str(name or "which it does not name")


def is_here(cluster: Cluster, server: str) -> bool:
    host = server.removeprefix("https://").rstrip("/").removesuffix(":443")
    return host in (*_HERE, urlsplit(cluster.server).netloc.removesuffix(":443"))


async def servers_named(api: Api, app: Obj) -> list[str]:
    """What Argo CD means by the destination's name. None, for a user who may not look."""
    name, servers = app.field("spec", "destination", "name"), []
    namespace = app.field("status", "controllerNamespace") or app.ref.namespace
    with suppress(ApiError):
        secrets, _ = await api.list_all(kinds.SECRET, namespace, labelSelector=_CLUSTER_SECRETS)
        for secret in secrets:
            address = msgspec.json.decode(await api.raw(secret.ref) or b"{}", type=_Secret).data
            if b64decode(address.name).decode(errors="replace") == name:
                servers.append(b64decode(address.server).decode(errors="replace"))
    return servers
