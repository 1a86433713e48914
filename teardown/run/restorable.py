"""Turns live objects into manifests that `kubectl apply` can create again."""

import json
from collections.abc import Container, Iterator

from teardown.model import kinds
from teardown.model.conventions import RERUN_MARK
from teardown.model.objects import Json, Obj, dig
from teardown.model.refs import Ref

Command = tuple[str, ...]

# In the order in which they can be restored. Webhooks come last, or they would block the rest.
SECTIONS = ("definitions", "access-and-data", "workloads", "custom-resources", "registrations")
REBUILT = "rebuilt"

_KEPT_METADATA = ("name", "namespace", "labels", "annotations", "finalizers", "ownerReferences")
_MADE_BY_CONTROLLERS = {*kinds.WORKLOADS, kinds.ENDPOINT_SLICE, ("apps", "ControllerRevision")}
_BOUND_TO_THIS_LIFE = (
    "kubernetes.io/service-account.uid",
    "pv.kubernetes.io/bind-completed",
    "pv.kubernetes.io/bound-by-controller",
    "volume.kubernetes.io/selected-node",
    "batch.kubernetes.io/controller-uid",
    "controller-uid",
)


def section(ref: Ref, live: Json, going: Container[str]) -> str:
    """`going` holds the UIDs in the plan. What is `REBUILT` is saved, but not to be applied."""
    owners = dig(live, "metadata", "ownerReferences") or ()
    built_in = any(
        owner["uid"] in going and not kinds.is_custom(owner["apiVersion"].rpartition("/")[0])
        for owner in owners
        if owner.get("controller")
    )
    wiped = dig(live, "spec", "persistentVolumeReclaimPolicy") == "Delete"
    if Obj(ref, "", body=live).finished:  # Restored, a migration would run a second time.
        return REBUILT
    if (built_in and ref.gk in _MADE_BY_CONTROLLERS) or (
        ref.gk == kinds.VOLUME and wiped and dig(live, "spec", "claimRef")
    ):
        return REBUILT
    if ref.gk in (kinds.NAMESPACE, kinds.CRD):
        return SECTIONS[0]
    if ref.gk in kinds.REGISTRATIONS or ref.group == kinds.ADMISSION_GROUP:
        return SECTIONS[4]
    if kinds.is_custom(ref.group):
        return SECTIONS[3]
    return SECTIONS[2] if ref.gk in kinds.WORKLOADS else SECTIONS[1]


def volumes_to_free(objects: dict[Ref, Json]) -> Iterator[Command]:
    """A volume that stays is reserved for its claim's UID, which the restored claim lacks."""
    for ref, live in sorted(objects.items()):
        name = dig(live, "spec", "volumeName") if ref.gk == kinds.CLAIM else None
        if name and Ref(*kinds.VOLUME, "", name) not in objects:
            path, uid = "/spec/claimRef/uid", live["metadata"]["uid"]
            patch = [{"op": "test", "path": path, "value": uid}, {"op": "remove", "path": path}]
            yield "kubectl", "patch", f"pv/{name}", "--type=json", f"--patch={json.dumps(patch)}"


def restorable(ref: Ref, live: Json, going: Container[str], wiped: Container[str]) -> Json:
    """Changes `live` in place. `wiped` names the volumes whose data goes."""
    live.pop("status", None)
    metadata = live["metadata"] = {k: v for k, v in live["metadata"].items() if k in _KEPT_METADATA}
    # A reference to an owner that no longer exists would have the restored object collected.
    owners = [owner for owner in metadata.pop("ownerReferences", ()) if owner["uid"] not in going]
    if owners:
        metadata["ownerReferences"] = owners
    _drop(metadata.get("annotations"), *_BOUND_TO_THIS_LIFE)
    _drop(metadata.get("labels"), RERUN_MARK)

    spec = live.get("spec")
    if ref.gk == kinds.SERVICE and dig(spec, "clusterIP") != "None":
        _drop(spec, "clusterIP", "clusterIPs")
    elif ref.gk == kinds.JOB and not dig(spec, "manualSelector"):
        _drop(spec, "selector")
        for labels in (metadata.get("labels"), dig(spec, "template", "metadata", "labels")):
            _drop(labels, *_BOUND_TO_THIS_LIFE)
    elif ref.gk == kinds.POD:
        _drop(spec, "nodeName", "ephemeralContainers")
    elif ref.gk == kinds.CLAIM and dig(spec, "volumeName") in wiped:
        _drop(spec, "volumeName")
    elif ref.gk == kinds.VOLUME:
        _drop(dig(spec, "claimRef"), "uid", "resourceVersion")
    elif ref.gk == kinds.SECRET and live.get("type") == "kubernetes.io/service-account-token":
        _drop(live, "data")
    return live


def _drop(fields: Json | None, *keys: str) -> None:
    if fields:
        for key in keys:
            fields.pop(key, None)
