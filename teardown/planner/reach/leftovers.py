"""Things that belong to the target although no live owner reference says so."""

from collections.abc import Iterator

from teardown.analysis import cascade, rbac, registrations, workloads
from teardown.model import kinds
from teardown.model.conventions import ORPHANED, RERUN_MARK
from teardown.model.objects import Obj, Owner, by_ref
from teardown.model.refs import Ref
from teardown.model.snapshot import Check, Snapshot
from teardown.planner.reach.reach import Entry, Reach, Why


def dependents_of_the_departed(reach: Reach) -> Iterator[Entry]:
    """An earlier run, or a person, deleted the owner, and the collector has not caught up."""
    if reach.options.orphan:
        return
    for obj in by_ref(reach.snapshot.dangling()):
        if obj.ref not in reach:
            vias = [via for owner in obj.owners if (via := _departed(reach, obj, owner))]
            if vias and reach.is_garbage(obj):
                yield Entry(obj, Why.DEPENDENT, min(vias))


def _departed(reach: Reach, obj: Obj, owner: Owner) -> Ref | None:
    ref = reach.snapshot.owner_ref(obj, owner)
    if owner.uid in reach.snapshot.gone:
        return ref
    guesses = [ref, Ref(ref.group, ref.kind, "", ref.name)]
    if kind := reach.snapshot.catalog.get(owner.gk):
        guesses.append(kind.crd)
    if owner.gk == kinds.REPLICA_SET and (digest := obj.labels.get("pod-template-hash")):
        guesses.append(Ref(*kinds.DEPLOYMENT, ref.namespace, ref.name.removesuffix(f"-{digest}")))
    return next((guess for guess in guesses if reach.is_removed(guess)), None)


def stopping_workloads(reach: Reach) -> Iterator[Entry]:
    """Pods on their way out, which still use something in the plan. A rerun starts from these."""
    snapshot = reach.snapshot
    bound = {
        account: binding.ref
        for binding in reversed(
            by_ref(snapshot.detailed(Check.LEFTOVERS, reach.of(*kinds.BINDINGS)))
        )
        for account in rbac.accounts(binding)
        if account.name
    }
    namespaces = {ref.namespace for ref in bound}
    namespaces.update(obj.ref.namespace for obj in reach.of(*workloads.LOCAL_PARTS))
    leaving = [
        obj
        for namespace in namespaces
        for gk in (kinds.POD, kinds.REPLICA_SET)
        for obj in snapshot.objects(Check.LEFTOVERS, gk, namespace)
        if obj.ref not in reach and ((gk == kinds.POD and obj.terminating) or reach.is_doomed(obj))
    ]
    for obj in by_ref(snapshot.detailed(Check.LEFTOVERS, leaving)):
        used = [use.ref for use in workloads.uses(obj) if use.ref in reach]
        via = min(used, default=bound.get(workloads.account(obj)))
        if via and obj.body is not None:
            yield Entry(obj, Why.STOPPING if obj.terminating else Why.DEPENDENT, via)


def run_time_registrations(reach: Reach) -> Iterator[Entry]:
    """Webhook configurations and APIServices that would call nothing but removed Services."""
    if not reach.removes_any(kinds.SERVICE, kinds.NAMESPACE):
        return
    for obj in by_ref(reach.snapshot.bodies(Check.LEFTOVERS, kinds.REGISTRATIONS)):
        if via := removed_backend(reach, obj):
            yield Entry(obj, Why.LEFTOVER, via)


def removed_backend(reach: Reach, registration: Obj) -> Ref | None:
    vias = [removed_with(reach, service) for service in registrations.services(registration)]
    return vias[0] if vias and all(vias) else None


def removed_with(reach: Reach, service: Ref | None) -> Ref | None:
    holders = (service, kinds.namespace_ref(service.namespace)) if service else ()
    return next(filter(reach.is_removed, holders), None)


def account_tokens(reach: Reach) -> Iterator[Entry]:
    for account in by_ref(reach.of(kinds.ACCOUNT)):
        for secret in by_ref(reach.keep_policy.tokens(account)):
            yield Entry(secret, Why.LEFTOVER, account.ref)


def stores_of_the_departed(reach: Reach) -> Iterator[Entry]:
    """An earlier run deleted a claim or snapshot, and its data has yet to be deleted."""
    snapshot = reach.snapshot
    absent = {r.gk for r in reach.picks if r.gk in cascade.BINDINGS and r not in snapshot.by_ref}
    for store in by_ref(
        snapshot.bodies(Check.LEFTOVERS, [cascade.BINDINGS[gk].store for gk in absent])
    ):
        if (claim := _departed_claimant(snapshot, store)) and claim in reach.picks:
            yield Entry(store, Why.ALONG, claim)


def _departed_claimant(snapshot: Snapshot, store: Obj) -> Ref | None:
    claim = cascade.claimant(store) if cascade.policy(store) == "Delete" else None
    live = claim and snapshot.lookup(claim.ref)
    is_gone = live is None or (isinstance(live, Obj) and claim and live.uid != claim.uid)
    return claim.ref if claim and is_gone else None


def marked(reach: Reach) -> Iterator[Entry]:
    """What an earlier run with the same arguments labelled, unless it has found a new owner."""
    snapshot, mark = reach.snapshot, reach.selection.mark
    for scope in reach.selection.mark_scopes:
        for kind in snapshot.catalog.stored():
            unseen = snapshot.search(kind.gk, scope if kind.namespaced else "", RERUN_MARK)
            snapshot.note_gap(Check.DEPENDENTS, kind.gk, unseen)
    found = snapshot.marked[mark] | snapshot.marked[mark + ORPHANED]
    for obj in by_ref(snapshot.detailed(Check.LEFTOVERS, found.values())):
        is_purged = reach.options.purge and obj.ref.gk == kinds.CLAIM
        is_loose = not obj.owners and (is_purged or obj.labels.get(RERUN_MARK) == mark + ORPHANED)
        if obj.ref.gk in cascade.STORES:
            if claim := _departed_claimant(snapshot, obj):
                yield Entry(obj, Why.ALONG, claim)
        elif reach.is_garbage(obj):
            yield Entry(obj, Why.DEPENDENT)
        elif obj.terminating or (is_loose and not reach.options.orphan):
            yield Entry(obj, Why.LEFTOVER)
