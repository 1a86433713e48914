"""Tries a controller's write as a dry run, to learn what admission says to it."""

from itertools import product

from msgspec import json

from teardown.cluster import wire
from teardown.cluster.api import METADATA, Api
from teardown.cluster.errors import ApiError
from teardown.model.kinds import Kind, is_custom
from teardown.model.objects import Json, Obj
from teardown.model.snapshot import Probe, Refusal

_CRD_VERBS = {"create", "delete", "deletecollection", "get", "list", "patch", "update", "watch"}


async def refusal_of(api: Api, obj: Obj, probe: Probe) -> Refusal | None:
    """Guards often exempt a controller, or an administrator, so it matters who asks."""
    kind = await api.kind(obj.ref.gk)
    if not await _honours_dry_run(api, kind, obj):
        return None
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


async def _honours_dry_run(api: Api, kind: Kind, obj: Obj) -> bool:
    """An aggregated server may not know what a dry run is, and would do the real thing."""
    try:
        return not is_custom(kind.group) or bool(await api.get(kind.crd))
    except ApiError:
        pass
    # For a user who may not read CRDs: it must look like one, and reject a nonsensical option.
    try:
        if kind.verbs == _CRD_VERBS:
            await api.rehearse("PATCH", obj.ref, {}, "", stage="Unknown")
    except ApiError as error:
        return "dryRun" in error.fields
    return False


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
