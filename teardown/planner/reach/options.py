"""What `--instances` and `--purge` add to the target."""

from collections.abc import Iterable, Iterator

from teardown.analysis import rbac, workloads
from teardown.analysis.cascade import held_by
from teardown.analysis.controllers import Controllers, is_related
from teardown.model import kinds
from teardown.model.conventions import custom_finalizers
from teardown.model.objects import Obj, by_ref
from teardown.model.refs import Ref
from teardown.model.snapshot import Check
from teardown.planner.reach.leftovers import removed_with
from teardown.planner.reach.picks import Source
from teardown.planner.reach.reach import Entry, Reach, Why


def requested_instances(reach: Reach) -> Iterator[Entry]:
    """With `--instances`, every instance of the product's kinds counts as named."""
    if not reach.options.instances:
        return
    picks = reach.selection.picks
    crds = {ref for ref in picks if ref.gk == kinds.CRD and picks[ref] != Source.REMNANT}
    crds |= reach.selection.product_crds | {ref for ref in reach.kept if ref.gk == kinds.CRD}
    crds.update((crd.ref for crd in reach.of(kinds.CRD)), _crds_served_by_plan(reach))
    for crd in sorted(crd for crd in crds if not _is_anothers(reach, crd)):
        yield from reach.entries_for(held_by(reach.snapshot, Obj(crd, "")), Why.TARGET, None)


def _is_anothers(reach: Reach, crd: Ref) -> bool:
    other_owners = reach.selection.other_owners.get(crd)
    if not other_owners or crd in reach or not (obj := reach.snapshot.get(Check.LEFTOVERS, crd)):
        return False
    return all(rival(obj) for rival in other_owners)


def _crds_served_by_plan(reach: Reach) -> Iterable[Ref]:
    """Kinds whose own finalizer only the plan's workloads clear."""
    if not reach.of(*kinds.WORKLOADS):
        return
    controllers = Controllers(reach.snapshot)
    for kind in reach.snapshot.catalog.stored():
        serving = [
            candidate.workload.ref in reach
            for obj in (
                reach.snapshot.objects(Check.LEFTOVERS, kind.gk)
                if kinds.is_custom(kind.group)
                else ()
            )
            for finalizer in custom_finalizers(obj)
            if is_related(finalizer, kind.group)
            for candidate in controllers.likeliest(obj, finalizer)
        ]
        if serving and all(serving):
            yield kind.crd


def purged(reach: Reach) -> Iterator[Entry]:
    """With `--purge`: StatefulSets' claims, and bindings with no subject left."""
    if not reach.options.purge:
        return
    snapshot = reach.snapshot
    for stateful_set in by_ref(snapshot.detailed(Check.LEFTOVERS, reach.of(kinds.STATEFUL_SET))):
        for claim in by_ref(workloads.claims_of(snapshot, stateful_set)):
            yield Entry(claim, Why.LEFTOVER, stateful_set.ref)
    if not reach.removes_any(kinds.ACCOUNT, kinds.NAMESPACE):
        return
    for binding in by_ref(snapshot.bodies(Check.LEFTOVERS, kinds.BINDINGS)):
        accounts = [account for account in rbac.accounts(binding) if account.name]
        vias = [via for account in accounts if (via := removed_with(reach, account))]
        if (
            vias
            and len(accounts) == len(binding.each("subjects"))
            and all(removed_with(reach, a) or snapshot.is_absent(a) for a in accounts)
        ):
            yield Entry(binding, Why.LEFTOVER, vias[0])
