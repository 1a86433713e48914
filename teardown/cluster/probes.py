"""Tries a controller's write as a dry run, to learn what admission says to it."""

from itertools import product

from msgspec import json

from teardown.cluster import wire
from teardown.cluster.api import METADATA, Api
from teardown.cluster.errors import ApiError
from teardown.model.objects import Json, Obj
from teardown.model.snapshot import Probe, Refusal


async def refusal_of(api: Api, obj: Obj, probe: Probe) -> Refusal | None:
    """Guards often exempt a controller, or an administrator, so it matters who asks."""
    kind = await api.kind(obj.ref.gk)
    methods = ("PATCH",) if wire.holds_secrets(kind) else ("PATCH", "PUT")
    users = (probe.user, "") if probe.user and not api.http.connection.impersonates else ("",)
    # An account may have the right to update and not to patch, or the other way round.
    for user, method in product(users, methods if probe.drop else ("DELETE",)):
        try:
            if body := await _body(api, obj, method, probe.drop):
                await api.rehearse(method, obj.ref, body, user)
        except ApiError as error:
            if error.refused or error.dead_webhook:
                return Refusal(kind.resource, str(error), user)
            if error.status == 403:
                continue
        break
    return None


async def _body(api: Api, obj: Obj, method: str, drop: str) -> Json | None:
    if method == "DELETE":
        return {"dryRun": ["All"], "preconditions": {"uid": obj.uid} if obj.uid else {}}
    stored = await (api.raw(obj.ref) if method == "PUT" else api.raw(obj.ref, METADATA))
    if not stored:
        return None
    document: Json = json.decode(stored)
    metadata = document["metadata"]
    change = {
        "resourceVersion": metadata.get("resourceVersion"),
        "finalizers": [name for name in metadata.get("finalizers") or () if name != drop],
        "ownerReferences": [o for o in metadata.get("ownerReferences") or () if o["uid"] != drop],
    }
    return document | {"metadata": metadata | change} if method == "PUT" else {"metadata": change}
