"""What the cluster deletes along with an object, with no owner reference to show it."""

from teardown.analysis.provenance import is_cluster_made
from teardown.model import kinds
from teardown.model.objects import Obj
from teardown.model.refs import Ref
from teardown.model.snapshot import Snapshot


def held_by(snapshot: Snapshot, obj: Obj) -> list[Obj]:
    """What the cluster deletes along with a namespace, a CRD or a claim."""
    if obj.ref.gk == kinds.NAMESPACE:
        return [held for held in snapshot.contents(obj.ref.name) if not is_cluster_made(held)]
    if obj.ref.gk == kinds.CRD:
        kind = snapshot.catalog.defined_by(obj.ref)
        return snapshot.objects(kind.gk) if kind else []
    if obj.ref.gk == kinds.CLAIM and (volume := volume_of(snapshot, obj)):
        bound = volume.field("spec", "claimRef", "uid") in (obj.uid, None)
        if bound and volume.field("spec", "persistentVolumeReclaimPolicy") in ("Delete", "Recycle"):
            return [volume]
    return []


def volume_ref(snapshot: Snapshot, claim: Obj) -> Ref | None:
    name = snapshot.detailed([claim])[0].field("spec", "volumeName")
    return Ref(*kinds.VOLUME, "", name) if name else None


def volume_of(snapshot: Snapshot, claim: Obj) -> Obj | None:
    ref = volume_ref(snapshot, claim)
    return snapshot.get(ref) if ref else None
