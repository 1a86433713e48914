"""What OLM would put back."""

from collections.abc import Iterator

from teardown.model import kinds
from teardown.model.objects import Obj
from teardown.model.refs import Ref
from teardown.planner.context import Scene
from teardown.targets.managers import Manager
from teardown.targets.olm import marks


def managers(scene: Scene) -> Iterator[tuple[Manager, Ref]]:
    snapshot = scene.snapshot
    for csv in scene.reach.of(marks.CSV):
        home = csv.ref.namespace
        if origin := csv.labels.get(marks.COPIED_FROM):
            if kinds.namespace_ref(home) not in scene.reach:
                yield from _if_alive(scene, Ref(*marks.CSV, origin, csv.ref.name), csv)
            continue
        for subscription in snapshot.objects(marks.SUBSCRIPTION, home, bodies=True):
            if csv.ref in marks.subscribed_csvs(subscription):
                target = ("--operator", f"{home}/{subscription.field('spec', 'name')}")
                yield Manager(subscription.ref, "catalog-operator", target), csv.ref
    for entry in scene.reach.entries.values():
        obj = entry.obj
        owner = obj.labels and (marks.owning_csv(obj) or marks.owning_extension(obj))
        # What OLM copies into a namespace goes with it, and inherited labels prove nothing.
        inherited = any(o.group not in (marks.V0_GROUP, marks.V1_GROUP) for o in obj.owners)
        if owner and not inherited and owner not in scene.reach and not _leaves(scene, obj, owner):
            yield from _if_alive(scene, owner, obj)


def _leaves(scene: Scene, obj: Obj, owner: Ref) -> bool:
    return owner.gk == marks.CSV and kinds.namespace_ref(obj.ref.namespace) in scene.reach


def _if_alive(scene: Scene, ref: Ref, obj: Obj) -> Iterator[tuple[Manager, Ref]]:
    owner = scene.snapshot.get(ref)
    unread = owner is None and scene.snapshot.unreadable(ref) is not None
    if not (unread or (owner and not owner.terminating)):
        return
    if ref.gk == marks.EXTENSION:
        target = ("--operator", f"clusterextension/{ref.name}")
        yield Manager(ref, "operator-controller", target, unread), obj.ref
    else:
        home = (owner and owner.labels.get(marks.COPIED_FROM)) or ref.namespace
        target = ("--operator", f"{home}/{(owner and marks.package_of(owner)) or ref.name}")
        yield Manager(ref, "olm-operator", target, unread), obj.ref
