"""Things that belong to the target although no live owner reference says so."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import datetime

from teardown.analysis import rbac, registrations, workloads
from teardown.analysis.cascade import held_by
from teardown.analysis.controllers import Controllers, is_related
from teardown.model import kinds
from teardown.model.conventions import custom_finalizers
from teardown.model.objects import Obj, Owner, by_ref
from teardown.model.refs import Ref
from teardown.model.snapshot import EVERYWHERE
from teardown.planner.reach.reach import Entry, Extension, Reach, Why
from teardown.planner.reach.selection import Source

_RERUN_WINDOW = 3600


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
    guesses = [ref, Ref(ref.group, ref.kind, "", ref.name)]
    if kind := reach.snapshot.catalog.get(owner.gk):
        guesses.append(kind.crd)
    if owner.gk == kinds.REPLICA_SET and (digest := obj.labels.get("pod-template-hash")):
        guesses.append(Ref(*kinds.DEPLOYMENT, ref.namespace, ref.name.removesuffix(f"-{digest}")))
    return next((guess for guess in guesses if reach.is_removed(guess)), None)


def pods_of_the_departed(reach: Reach) -> Iterator[Entry]:
    """Once an operand and its StatefulSet have gone, only its name ties a stopping Pod to them."""
    snapshot = reach.snapshot
    namespaces = {r.name if r.gk == kinds.NAMESPACE else r.namespace for r in reach.selection.picks}
    absent: dict[str, list[Ref]] = defaultdict(list)
    for ref in sorted(reach.selection.picks.keys() - snapshot.by_ref.keys()):
        if ref.gk == kinds.CRON_JOB or kinds.is_custom(ref.group):
            absent[ref.namespace].append(ref)
    for pod in by_ref(obj for obj in snapshot.dangling() if obj.ref.gk == kinds.POD):
        if pod.terminating and pod.ref not in reach:
            namespace = pod.ref.namespace
            nearby = (*absent[namespace], *(absent[EVERYWHERE] if namespace in namespaces else ()))
            via = next((ref for ref in nearby if f"-{ref.name}-" in f"-{pod.ref.name}"), None)
            if via and reach.is_garbage(pod):
                yield Entry(pod, Why.STOPPING, via)


def stopping_workloads(reach: Reach) -> Iterator[Entry]:
    """Pods on their way out, which still use something in the plan. A rerun starts from these."""
    snapshot = reach.snapshot
    bound = {
        account: binding.ref
        for binding in reversed(by_ref(snapshot.detailed(reach.of(*kinds.BINDINGS))))
        for account in rbac.accounts(binding)
        if account.name
    }
    namespaces = {ref.namespace for ref in bound}
    namespaces.update(obj.ref.namespace for obj in reach.of(*workloads.LOCAL_PARTS))
    leaving = [
        obj
        for namespace in namespaces
        for gk in (kinds.POD, kinds.REPLICA_SET)
        for obj in snapshot.objects(gk, namespace)
        if obj.ref not in reach and ((gk == kinds.POD and obj.terminating) or reach.is_doomed(obj))
    ]
    for obj in by_ref(snapshot.detailed(leaving)):
        used = [use.ref for use in workloads.uses(obj) if use.ref in reach]
        via = min(used, default=bound.get(workloads.account(obj)))
        if via and obj.body is not None:
            yield Entry(obj, Why.STOPPING if obj.terminating else Why.DEPENDENT, via)


def run_time_registrations(reach: Reach) -> Iterator[Entry]:
    """Webhook configurations and APIServices that would call nothing but removed Services."""
    namespaces = (kinds.SERVICE, kinds.NAMESPACE)
    if not (reach.of(*namespaces) or any(ref.gk in namespaces for ref in reach.selection.picks)):
        return
    for obj in by_ref(reach.snapshot.bodies(kinds.REGISTRATIONS)):
        if via := removed_backend(reach, obj):
            yield Entry(obj, Why.LEFTOVER, via)


def removed_backend(reach: Reach, registration: Obj) -> Ref | None:
    vias = [_removed_with(reach, service) for service in registrations.services(registration)]
    return vias[0] if vias and all(vias) else None


def _removed_with(reach: Reach, service: Ref | None) -> Ref | None:
    namespaces = (service, kinds.namespace_ref(service.namespace)) if service else ()
    return next((namespace for namespace in namespaces if reach.is_removed(namespace)), None)


def account_tokens(reach: Reach) -> Iterator[Entry]:
    for account in by_ref(reach.of(kinds.ACCOUNT)):
        for secret in by_ref(reach.keep_policy.tokens(account)):
            yield Entry(secret, Why.LEFTOVER, account.ref)


def volumes_of_the_departed(reach: Reach) -> Iterator[Entry]:
    """An earlier run deleted the claim, and its volume has yet to be reclaimed."""
    snapshot = reach.snapshot
    if not any(
        ref.gk == kinds.NAMESPACE or (ref.gk == kinds.CLAIM and ref not in snapshot.by_ref)
        for ref in reach.selection.picks
    ):
        return
    for volume in by_ref(snapshot.detailed(snapshot.objects(kinds.VOLUME))):
        claim = volume.field("spec", "claimRef") or {}
        doomed = volume.field("spec", "persistentVolumeReclaimPolicy") == "Delete"
        if doomed and claim.get("uid") and claim["uid"] not in snapshot.by_uid:
            ref = Ref(*kinds.CLAIM, claim["namespace"], claim["name"])
            via = _removed_with(reach, ref)
            if via and snapshot.is_absent(ref) and (via == ref or _is_recent(volume, snapshot.now)):
                yield Entry(volume, Why.VOLUME, via)


def _is_recent(volume: Obj, now: float) -> bool:
    """A volume that was released long ago is no part of removing its namespace."""
    since = volume.field("status", "lastPhaseTransitionTime")
    return volume.field("status", "phase") == "Bound" or bool(
        since and now - datetime.fromisoformat(since).timestamp() < _RERUN_WINDOW
    )


def requested_instances(reach: Reach) -> Iterator[Entry]:
    """With `--instances`, every instance of the product's kinds counts as named."""
    if not reach.options.instances:
        return
    picks = reach.selection.picks
    crds = {ref for ref in picks if ref.gk == kinds.CRD and picks[ref] != Source.REMNANT}
    crds |= reach.selection.product_crds | {ref for ref in reach.kept if ref.gk == kinds.CRD}
    crds.update((crd.ref for crd in reach.of(kinds.CRD)), _crds_served_by_plan(reach))
    for crd in sorted(crd for crd in crds if not _is_anothers(reach, crd)):
        for obj in by_ref(held_by(reach.snapshot, Obj(crd, ""))):
            if not reach.keep_policy.is_wanted(obj) or reach.keep_policy.keep_reason(obj):
                yield Entry(obj, Why.TARGET)


def _is_anothers(reach: Reach, crd: Ref) -> bool:
    other_owners = reach.selection.other_owners.get(crd)
    if not other_owners or crd in reach or not (obj := reach.snapshot.get(crd)):
        return False
    return all(rival(obj) for rival in other_owners)


def _crds_served_by_plan(reach: Reach) -> Iterable[Ref]:
    """Kinds whose own finalizer only the plan's workloads clear."""
    if not reach.of(*kinds.WORKLOADS):
        return
    controllers = Controllers(reach.snapshot, rbac.Rbac(reach.snapshot))
    for kind in reach.snapshot.catalog.stored():
        serving = [
            candidate.workload.ref in reach
            for obj in (reach.snapshot.objects(kind.gk) if kinds.is_custom(kind.group) else ())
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
    for stateful_set in by_ref(snapshot.detailed(reach.of(kinds.STATEFUL_SET))):
        for claim in by_ref(workloads.claims_of(snapshot, stateful_set)):
            yield Entry(claim, Why.LEFTOVER, stateful_set.ref)
    namespaces = (kinds.ACCOUNT, kinds.NAMESPACE)
    if not (reach.of(*namespaces) or any(ref.gk in namespaces for ref in reach.selection.picks)):
        return
    for binding in by_ref(snapshot.bodies(kinds.BINDINGS)):
        accounts = [account for account in rbac.accounts(binding) if account.name]
        vias = [via for account in accounts if (via := _removed_with(reach, account))]
        if (
            vias
            and len(accounts) == len(binding.each("subjects"))
            and all(_removed_with(reach, a) or snapshot.is_absent(a) for a in accounts)
        ):
            yield Entry(binding, Why.LEFTOVER, vias[0])


EXTENSIONS: tuple[Extension, ...] = (
    dependents_of_the_departed,
    run_time_registrations,
    account_tokens,
    volumes_of_the_departed,
    requested_instances,
    purged,
    stopping_workloads,
    pods_of_the_departed,
)
