"""What other people do to the cluster after the review.

Each change takes the world and `exposed`: reviewed objects whose deletion has provably not begun.
It returns what it did, or None if it does not fit this world.
"""

from sandbox import manifests as m
from sandbox.objects import finalizers_of
from tests.generative.snags import stalled_rollout
from tests.generative.stage import WIDGET
from tests.generative.world import name_of, owners_of, title, uid_of


def change_something(world, exposed):
    changes = world.chance.sample(_CHANGES, len(_CHANGES))
    return next(filter(None, (change(world, exposed) for change in changes)), "nothing changes")


def _pick(world, exposed, among=None, where=lambda _: True):
    uids = set(map(uid_of, exposed if among is None else among))
    fitting = [obj for obj in exposed if uid_of(obj) in uids and where(obj)]
    return world.chance.choice(fitting) if fitting else None


def _of_kind(*kinds):
    return lambda obj: obj["kind"] in kinds


def _something_new(world, **meta):
    """A claim with data, an object with a keep marker, or a plain object."""
    if world.maybe(0.45):
        obj = world.claim("Delete", **meta)
    else:
        kind = world.chance.choice([WIDGET, "ConfigMap", "Secret"])
        obj = world.make(m.obj(kind, world.name("late"), world.home, **meta))
    if world.maybe(0.35):
        world.mark(obj)
    return obj


def _new_dependent(world, exposed):
    if not (owner := _pick(world, exposed, world.parents)):
        return None
    return f"{title(owner)} gains {title(_something_new(world, owners=[owner]))}"


def _new_chain(world, exposed):
    if not (owner := _pick(world, exposed, world.parents)):
        return None
    kind = world.chance.choice([WIDGET, "ConfigMap", "ServiceAccount"])
    link = world.make(m.obj(kind, world.name("link"), world.home, owners=[owner]))
    end = _something_new(world, owners=[link])
    return f"{title(owner)} gains {title(link)}, which owns {title(end)}"


def _adopt_bystander(world, exposed):
    if not world.spare or not (owner := _pick(world, exposed, world.parents)):
        return None
    older = world.chance.choice(world.spare)
    world.edit(older, ownerReferences=[m.owner_reference(owner)])
    return f"{title(owner)} adopts {title(older)}"


def _new_content(world, exposed):
    if not _pick(world, exposed, where=_of_kind("Namespace")):
        return None
    return f"the namespace gains {title(_something_new(world))}"


def _new_instance(world, exposed):
    if not _pick(world, exposed, where=_of_kind("CustomResourceDefinition")):
        return None
    return f"the CRD gains {title(world.make(m.obj(world.crd, world.name('late'), world.away)))}"


def _bind_claim(world, exposed):
    claims = [o for o in exposed if o["kind"] == "PersistentVolumeClaim" and not world.volume_of(o)]
    if not (claim := _pick(world, claims)):
        return None
    world.provision(claim, "Delete")
    return f"{title(claim)} is bound"


def _stop_retaining(world, exposed):
    def is_retained(obj):
        volume = world.volume_of(obj)
        return volume and volume["spec"]["persistentVolumeReclaimPolicy"] == "Retain"

    if not (claim := _pick(world, exposed, where=is_retained)):
        return None
    patch = {"spec": {"persistentVolumeReclaimPolicy": "Delete"}}
    volume = world.record(world.admin.patch(world.volume_of(claim), patch))
    return f"{title(volume)} is set to be deleted"


def _add_marker(world, exposed):
    obj = _pick(world, exposed, world.keepable, lambda obj: uid_of(obj) not in world.leaders)
    if not obj:
        return None
    world.mark(obj)
    return f"{title(obj)} gains a keep marker"


def _replace(world, exposed):
    owners = {uid for obj in world.made.values() for uid in owners_of(obj)}

    def is_alone(obj):
        is_tied = uid_of(obj) in owners or uid_of(obj) in world.leaders or finalizers_of(obj)
        return obj["kind"] in ("ConfigMap", "Secret", "Widget") and not is_tied

    if not (obj := _pick(world, exposed, world.keepable, is_alone)):
        return None
    world.admin.delete(obj)
    world.deleted.add(uid_of(obj))
    kind = f"{obj['apiVersion']}/{obj['kind']}"
    world.make(m.obj(kind, name_of(obj), world.home, labels=obj["metadata"].get("labels")))
    return f"{title(obj)} is replaced by a namesake"


def _rescue(world, exposed):
    if not world.spare or not (obj := _pick(world, exposed, world.keepable, owners_of)):
        return None
    world.rescued.add(uid_of(obj))
    if world.maybe(0.5):
        world.edit(obj, ownerReferences=None)
        return f"{title(obj)} is released by its owners"
    owners = [*obj["metadata"]["ownerReferences"], m.owner_reference(world.spare[0])]
    world.edit(obj, ownerReferences=owners)
    return f"{title(obj)} is adopted by {title(world.spare[0])}"


def _scale_up(world, exposed):
    def can_grow(obj):
        is_stalled = world.snag is stalled_rollout and uid_of(obj) == uid_of(world.operator)
        return obj["kind"] == "Deployment" and not is_stalled

    if not (workload := _pick(world, exposed, where=can_grow)):
        return None
    world.admin.wait_ready(world.admin.patch(workload, {"spec": {"replicas": 2}}))
    return f"{title(workload)} gains a Pod"


# Those that fit few worlds are listed more than once.
_CHANGES = [
    _new_dependent,
    _new_chain,
    _adopt_bystander,
    _add_marker,
    _replace,
    _rescue,
    _scale_up,
    *[_new_content, _new_instance, _bind_claim, _stop_retaining] * 3,
]
