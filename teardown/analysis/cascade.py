"""What the cluster deletes along with an object, with no owner reference to show it."""

from collections.abc import Iterator
from typing import NamedTuple

from teardown.analysis.provenance import is_cluster_made, is_platform_made
from teardown.model import kinds
from teardown.model.actions import Item
from teardown.model.objects import Obj, values_at
from teardown.model.refs import GroupKind, Ref
from teardown.model.snapshot import Check, Snapshot

_SNAPSHOTS, _GROUPS = "snapshot.storage.k8s.io", "groupsnapshot.storage.k8s.io"


class Binding(NamedTuple):
    """How a claim or snapshot is bound to the object that stands for its data."""

    store: GroupKind
    name: str  # The field that names the store.
    policy: str  # This and `back` are in the store's spec.
    back: str


BINDINGS = {
    kinds.CLAIM: Binding(
        kinds.VOLUME, "spec.volumeName", "persistentVolumeReclaimPolicy", "claimRef"
    ),
    (_SNAPSHOTS, "VolumeSnapshot"): Binding(
        (_SNAPSHOTS, "VolumeSnapshotContent"),
        "status.boundVolumeSnapshotContentName",
        "deletionPolicy",
        "volumeSnapshotRef",
    ),
    (_GROUPS, "VolumeGroupSnapshot"): Binding(
        (_GROUPS, "VolumeGroupSnapshotContent"),
        "status.boundVolumeGroupSnapshotContentName",
        "deletionPolicy",
        "volumeGroupSnapshotRef",
    ),
}
STORES = {binding.store: gk for gk, binding in BINDINGS.items()}


def holds_data(ref: Ref) -> bool:
    return ref.gk in BINDINGS or ref.gk in STORES


def held_by(snapshot: Snapshot, obj: Obj) -> list[Obj]:
    """The `unseen` and `volume-data` rules answer for what cannot be seen here."""
    ref = obj.ref
    if ref.gk == kinds.NAMESPACE:
        inside = contents(snapshot, ref.name)
        return [held for held in inside if not is_platform_made(snapshot, held)]
    if ref.gk == kinds.CRD:
        kind = snapshot.catalog.defined_by(ref)
        return snapshot.objects(Check.HINT, kind.gk) if kind else []
    if ref.gk == kinds.SERVICE:
        snapshot.objects(Check.DEPENDENTS, kinds.ENDPOINTS, ref.namespace)
        endpoints = snapshot.by_ref.get(Ref(*kinds.ENDPOINTS, ref.namespace, ref.name))
        return [endpoints] if endpoints and not is_cluster_made(endpoints) else []
    if ref.gk in BINDINGS and (store := store_ref(snapshot, obj)):
        live = snapshot.get(Check.HINT, store)
        # A volume that a claim only asks for is not bound until it names the claim in turn.
        bound = live and live.field("spec", BINDINGS[ref.gk].back, "uid") == obj.uid
        return [live] if live and bound and policy(live) in ("Delete", "Recycle") else []
    return list(_views(snapshot, obj))


def contents(snapshot: Snapshot, namespace: str) -> Iterator[Obj]:
    for kind in snapshot.catalog.stored(namespaced=True):
        yield from snapshot.objects(Check.HINT, kind.gk, namespace)


def store_ref(snapshot: Snapshot, claim: Obj) -> Ref | None:
    binding = BINDINGS[claim.ref.gk]
    name = next(values_at(snapshot.detailed(Check.HINT, [claim])[0].body, binding.name), None)
    return Ref(*binding.store, "", name) if name else None


def policy(store: Obj) -> str | None:
    return store.field("spec", BINDINGS[STORES[store.ref.gk]].policy) or None


def claimant(store: Obj) -> Item | None:
    """The claim or snapshot that a store was bound to."""
    gk = STORES[store.ref.gk]
    back = store.field("spec", BINDINGS[gk].back) or {}
    return (
        Item(Ref(*gk, back.get("namespace", ""), back["name"]), back["uid"])
        if back.get("uid")
        else None
    )


def _views(snapshot: Snapshot, obj: Obj) -> Iterator[Obj]:
    """Other addresses at which an aggregated API shows the same stored object, or a part of it."""
    ref = obj.ref
    for other in snapshot.with_uid(obj.uid):
        if other is not obj and f"{other.ref.path}:".startswith(f"{ref.path}:"):
            yield other
    for kind in snapshot.catalog.by_name.get(ref.kind, ()):
        # Calico keeps each object in a CRD's group, under another UID and the name of its tier.
        if f"crd.{kind.group}" == ref.group or f"crd.{ref.group}" == kind.group:
            names = {ref.name, f"default.{ref.name}", ref.name.removeprefix("default.")}
            found = (snapshot.by_ref.get(kind.ref(ref.namespace, name)) for name in sorted(names))
            yield from filter(None, found)
        elif kind.group != ref.group and obj.resource_version:
            twin = snapshot.by_ref.get(kind.ref(ref.namespace, ref.name))
            # No two writes to etcd have the same resource version.
            if twin and twin.resource_version == obj.resource_version:
                yield twin
