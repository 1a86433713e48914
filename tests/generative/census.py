"""Everything in the cluster, at rest."""

import re
import time

from sandbox.inventory import everything
from sandbox.objects import is_terminating, key_of
from tests.generative.world import owners_of, uid_of

_SEEDED = re.compile(r"s\d+-")
_PATIENCE = 15


def census(world):
    """Every object by UID, less what earlier seeds left. Only volumes have more than metadata."""
    objs = [obj for obj in everything(world.admin) if obj["kind"] != "PersistentVolume"]
    objs += world.admin.list("PersistentVolume")
    return {uid_of(obj): obj for obj in objs if not _is_inherited(world, obj)}


def census_at_rest(world):
    """Waits for the cluster to finish what the run set off, which may be the very damage."""
    deadline, pause = time.monotonic() + _PATIENCE, 0.2
    while True:
        time.sleep(pause)
        objs = census(world)
        if time.monotonic() > deadline or not any(
            _is_doomed(world, o, objs) for o in objs.values()
        ):
            return objs
        pause = min(pause * 2, 2)


def _is_inherited(world, obj):
    key = key_of(obj)
    if key.name.startswith("recycler-for-"):  # The cluster's own Pod, which comes and goes.
        return True
    name = key.namespace or key.name
    return bool(_SEEDED.match(name)) and not name.startswith(world.prefix)


def _is_doomed(world, obj, present):
    if is_terminating(obj):
        return uid_of(obj) not in world.stuck
    if obj["kind"] == "PersistentVolume":
        spec = obj["spec"]
        is_reclaimed = spec["persistentVolumeReclaimPolicy"] == "Delete"
        return is_reclaimed and spec["claimRef"]["uid"] not in present
    if leader := world.leaders.get(uid_of(obj)):
        return leader not in present
    owners = owners_of(obj)
    # The collector never takes a cluster-scoped object that names a namespaced owner.
    is_collected = key_of(obj).namespace or not any(
        key_of(world.made[uid]).namespace for uid in owners if uid in world.made
    )
    return bool(owners and is_collected) and not any(uid in present for uid in owners)
