"""Kubernetes' own finalizers: who clears each, and what is left to do when nothing does."""

from collections.abc import Iterator

from msgspec.structs import replace

from teardown.analysis import infrastructure, rbac
from teardown.analysis.liveness import Liveness, State
from teardown.diagnose import commands, refusals
from teardown.diagnose.events import warnings_about
from teardown.model import kinds, words
from teardown.model.causes import Cause, Code
from teardown.model.conventions import CRD_CLEANUP, DRIVER_FINALIZERS, NEVER_FORCED
from teardown.model.objects import Obj, by_ref
from teardown.model.refs import Ref
from teardown.model.snapshot import Snapshot

COLLECTOR, NAMESPACE_CONTROLLER = "generic-garbage-collector", "namespace-controller"
_LOAD_BALANCER = "service.kubernetes.io/load-balancer-cleanup"
# The accounts in kube-system of the controllers that clear them.
_ACCOUNTS = {
    "foregroundDeletion": COLLECTOR,
    "orphan": COLLECTOR,
    "batch.kubernetes.io/job-tracking": "job-controller",
    "kubernetes.io/pvc-protection": "pvc-protection-controller",
    "kubernetes.io/pv-protection": "pv-protection-controller",
    "kubernetes.io/pv-controller": "persistent-volume-binder",
    "resource.kubernetes.io/delete-protection": "resource-claim-controller",
}


def user_of(account: str) -> str:
    return rbac.user_of(Ref(*kinds.ACCOUNT, "kube-system", account)) if account else ""


def _refused(snapshot: Snapshot, obj: Obj, name: str) -> Cause | None:
    """What admission says to the controller that is to remove the finalizer."""
    found = tuple(refusals.of_write(snapshot, obj, name, user_of(_ACCOUNTS.get(name, ""))))
    cause = Cause(
        Code.BLOCKED,
        f"finalizer {name}: its controller cannot remove it",
        outside=all(each.outside for each in found),
        causes=found,
    )
    if name == "foregroundDeletion":  # Its dependents have gone, so there is nothing to skip.
        fix = commands.kubectl(snapshot, "delete", obj.ref, "--cascade=background")
        cause = replace(cause, code=Code.COLLECTOR_REFUSED, ref=obj.ref, fix=fix)
    return cause if found else None


def unfinished(snapshot: Snapshot, obj: Obj, name: str) -> Cause:
    """For a finalizer that nothing in sight holds up."""
    if cause := _refused(snapshot, obj, name):
        return cause
    text, leak = "Kubernetes has not finished with it", "Forcing it skips what was left to do."
    if name == _LOAD_BALANCER:
        text = "no cloud controller has confirmed that the load balancer is gone"
        addresses = [
            i.get("hostname") or i.get("ip") for i in obj.each("status", "loadBalancer", "ingress")
        ]
        at = f" at {words.some(map(str, addresses))}" if addresses else ""
        leak = f"Forcing it leaks any load balancer{at}, with its addresses and firewall rules."
    elif name in DRIVER_FINALIZERS:
        text, leak = "its storage driver has not finished", "Forcing it leaks the disk behind it."
    elif name == "orphan":
        text = "the collector is releasing its dependents; it learns of a new kind within 30 s"
        leak = "Forcing it deletes the dependents that it has not released yet."
    elif name == CRD_CLEANUP:
        text = "it has no instances, and the server has yet to notice"
        leak = "Wait. Forcing it could leave objects in etcd."
    can_force = name not in NEVER_FORCED
    return Cause(
        Code.BUILT_IN,
        f"finalizer {name}: {text}",
        evidence=tuple(warnings_about(snapshot, obj)),
        fix=commands.apply(snapshot, obj.ref, "--force-finalizer", name) if can_force else (),
        warning=leak,
    )


def rebuilt(snapshot: Snapshot, owner: Obj) -> Iterator[Cause]:
    """A controller that ignores the owner's deletion keeps a foreground delete from ending."""
    dependents = by_ref(snapshot.dependents(owner))
    if fresh := [obj for obj in dependents if owner.deletion and obj.created > owner.deletion]:
        writers = words.some(writer.manager for obj in fresh for writer in obj.writers)
        yield Cause(
            Code.REBUILT,
            f"its dependents are being rebuilt, written by {writers or 'an unnamed client'}",
            evidence=(f"made after the deletion began: {words.describe([o.ref for o in fresh])}",),
            fix=commands.kubectl(snapshot, "delete", owner.ref, "--cascade=background"),
            warning="The owner then goes first, and its dependents after it.",
        )


def owner_cycle(snapshot: Snapshot, owner: Obj, above: tuple[Ref, ...]) -> Iterator[Cause]:
    """`above` is the path to the owner, and ends with it."""
    for obj in by_ref(snapshot.dependents(owner)):
        if obj.ref in above and "foregroundDeletion" in obj.finalizers:
            cycle = " → ".join(map(str, (*above[above.index(obj.ref) :], obj.ref)))
            yield Cause(
                Code.OWNER_CYCLE,
                f"each waits for the next to go, since they own each other in a cycle: {cycle}",
                obj.ref,
                fix=commands.kubectl(snapshot, "delete", obj.ref, "--cascade=background"),
                warning="All of them are being deleted already. That only ends the waiting.",
            )


def unreclaimed(liveness: Liveness, volume: Obj) -> Cause:
    snapshot, name = liveness.snapshot, infrastructure.provisioner(volume)
    has_failed = volume.field("status", "phase") == "Failed"
    code, outcome = Code.UNRECLAIMED, "no driver has reclaimed it yet"
    if has_failed:
        outcome = "reclaiming it has failed"
    elif name and liveness.judge_provisioner(volume) in (State.ABSENT, State.DOWN):
        code, outcome = Code.NO_PROVISIONER, f"its provisioner, {name}, is not running"
    said = filter(None, [volume.field("status", "message"), *warnings_about(snapshot, volume)])
    return Cause(
        code,
        f"its claim has gone, and {outcome}",
        evidence=tuple(said),
        fix=commands.apply(snapshot, volume.ref),
        warning="That removes only the object. Any disk behind it stays.",
        outside=has_failed,
    )


def of_namespace(snapshot: Snapshot, namespace: Obj) -> Iterator[Cause]:
    """For one in which nothing is left to explain."""
    conditions = namespace.each("status", "conditions")
    said = [c.get("message", "") for c in conditions if c.get("status") == "True"]
    traced = [refusals.traced(snapshot, namespace.ref, m) for m in said if refusals.is_refusal(m)]
    for part in ("status", "finalize"):
        traced += refusals.dead_webhooks(snapshot, namespace, "UPDATE", part)
    traced = traced or refusals.of_write(snapshot, namespace, "", user_of(NAMESPACE_CONTROLLER))
    yield from dict.fromkeys(traced)
    for name in (name for name in namespace.each("spec", "finalizers") if name != "kubernetes"):
        yield Cause(
            Code.CONTROLLER_UNKNOWN,
            f"{name} is still in its spec.finalizers",
            warning="Only its own controller should remove that. Restore the controller.",
        )
    if not traced:
        yield Cause(
            Code.NAMESPACE_CONTROLLER,
            "waiting for the namespace controller's next pass",
            evidence=tuple(said),
            warning="Wait. Forcing a namespace leaves its objects in etcd.",
        )
