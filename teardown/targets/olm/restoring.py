"""What OLM would put back."""

from collections.abc import Iterator

from teardown.model import kinds
from teardown.model.objects import Obj
from teardown.model.refs import Ref
from teardown.model.snapshot import Check, Unseen
from teardown.planner.context import PlanContext
from teardown.targets.managers import Manager
from teardown.targets.olm import marks


def managers(context: PlanContext) -> Iterator[tuple[Manager, Ref]]:
    snapshot = context.snapshot
    for csv in context.reach.of(marks.CSV):
        namespace = csv.ref.namespace
        if origin := csv.labels.get(marks.COPIED_FROM):
            if kinds.namespace_ref(namespace) not in context.reach:
                yield from _if_alive(context, Ref(*marks.CSV, origin, csv.ref.name), csv)
            continue
        for subscription in snapshot.objects(
            Check.MANAGERS, marks.SUBSCRIPTION, namespace, bodies=True
        ):
            if csv.ref in marks.subscribed_csvs(subscription):
                target = ("--operator", f"{namespace}/{subscription.field('spec', 'name')}")
                yield Manager(subscription.ref, "catalog-operator", target), csv.ref
    for entry in context.reach.entries.values():
        obj = entry.obj
        owner = obj.labels and (marks.owning_csv(obj) or marks.owning_extension(obj))
        # What OLM copies into a namespace goes with it, and inherited labels prove nothing.
        inherited = any(o.group not in (marks.V0_GROUP, marks.V1_GROUP) for o in obj.owners)
        if (
            owner
            and not inherited
            and owner not in context.reach
            and not _leaves(context, obj, owner)
        ):
            yield from _if_alive(context, owner, obj)


def _leaves(context: PlanContext, obj: Obj, owner: Ref) -> bool:
    return owner.gk == marks.CSV and kinds.namespace_ref(obj.ref.namespace) in context.reach


def _if_alive(context: PlanContext, ref: Ref, obj: Obj) -> Iterator[tuple[Manager, Ref]]:
    owner = context.snapshot.get(Check.MANAGERS, ref)
    unread = owner is None and isinstance(context.snapshot.lookup(ref), Unseen)
    if not (unread or (owner and not owner.terminating)):
        return
    if ref.gk == marks.EXTENSION:
        target = ("--operator", f"clusterextension/{ref.name}")
        yield Manager(ref, "operator-controller", target, unread), obj.ref
    else:
        namespace = (owner and owner.labels.get(marks.COPIED_FROM)) or ref.namespace
        target = ("--operator", f"{namespace}/{(owner and marks.package_of(owner)) or ref.name}")
        yield Manager(ref, "olm-operator", target, unread), obj.ref
