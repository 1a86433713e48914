"""Everything in a cluster, for comparing before with after."""

from sandbox.client import Client, in_parallel
from sandbox.objects import Key, Obj, key_of

_AGGREGATED = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList"
# The control plane makes and drops these by itself.
_CHURNING_KINDS = {"Event", "ComponentStatus", "IPAddress"}
_CHURNING_LABELS = {"kube-aggregator.kubernetes.io/automanaged", "apiserver.kubernetes.io/identity"}


def inventory(client: Client) -> dict[Key, str]:
    """The UID of each object."""
    return {key_of(obj): obj["metadata"]["uid"] for obj in everything(client)}


def everything(client: Client) -> list[Obj]:
    """The metadata of every object, except what an APIService serves and what churns."""
    lists = in_parallel(lambda kind: client.list(kind, metadata_only=True), _kinds(client))
    return [
        obj
        for objs in lists
        for obj in objs
        if _CHURNING_LABELS.isdisjoint(obj["metadata"].get("labels", ()))
    ]


def _kinds(client: Client) -> list[str]:
    aggregated = {
        service["spec"]["group"]
        for service in client.list("APIService")
        if service["spec"].get("service")
    }
    kinds: dict[tuple[str, str], str] = {}
    for root in ("/api", "/apis"):
        for group in client.api.request("GET", root, accept=_AGGREGATED)["items"]:
            name = group["metadata"].get("name", "")
            for version in () if name in aggregated else group["versions"]:
                for resource in version.get("resources", ()):
                    kind = resource.get("responseKind", {}).get("kind")
                    if "list" in resource["verbs"] and kind not in _CHURNING_KINDS:
                        full = f"{name}/{version['version']}/{kind}".removeprefix("/")
                        kinds.setdefault((name, kind), full)
    return list(kinds.values())
