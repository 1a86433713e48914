"""Why a controller has not cleared its finalizer, or a kubelet has not confirmed a Pod stopped."""

from teardown.analysis import workloads
from teardown.analysis.controllers import adders
from teardown.analysis.liveness import Liveness, State
from teardown.diagnose import commands
from teardown.model import kinds, words
from teardown.model.causes import Cause, Code
from teardown.model.objects import Obj, dig
from teardown.model.refs import Ref
from teardown.model.snapshot import Check, Listing, Snapshot

_MOST_EVENTS = 3


def explain_finalizer(liveness: Liveness, obj: Obj, name: str) -> Cause:
    snapshot = liveness.snapshot
    state, controllers = liveness.judge(obj, name)
    controller = controllers[0] if controllers else obj
    evidence = [f"added by {manager}" for manager in adders(obj, name)]
    fix = commands.apply(snapshot, obj.ref, "--strip-finalizers")
    force = commands.apply(snapshot, obj.ref, "--force-finalizer", name)
    match state:
        case State.ALIVE if controller.ref.gk == kinds.LEASE:
            text = f"its controller still renews {controller.ref}, and has not finished"
            fix = commands.kubectl(snapshot, "describe", obj.ref)
        case State.ALIVE:
            text = f"{controller.ref} is running, and has not finished"
            fix = commands.kubectl(snapshot, "logs", controller.ref)
            if others := [other.ref for other in controllers[1:]]:
                evidence.append(f"its controller may instead be {words.some(others)}")
        case State.BARRED:
            text, fix = f"{controller.ref} is running, but has lost its RBAC", force
            evidence.append(
                f"{workloads.account(controller)} may not update {obj.ref.kind} objects"
            )
        case State.DOWN:
            text = f"its controller, {controller.ref}, is not ready"
            evidence += pod_troubles(snapshot, controller) or ["it has no running Pod"]
        case State.ABSENT:
            text = "its controller is absent"
            evidence.append(
                f"no workload that could be its controller may update {obj.ref.kind} objects"
            )
        case State.UNKNOWN:
            text, fix = "its controller is unknown", force
            evidence.append("you may not read the RBAC, workloads or Leases that would show it")
    return Cause(
        Code[f"CONTROLLER_{state.name}"],
        f"finalizer {name}: {text}",
        evidence=(
            *evidence,
            *warnings_about(snapshot, obj),
            *_closed_namespace(snapshot, obj, state),
        ),
        fix=fix,
        warning=_warning(snapshot, obj, name, state),
    )


def _warning(snapshot: Snapshot, obj: Obj, name: str, state: State) -> str:
    if state == State.ALIVE:
        return ""
    pending = [
        o
        for o in snapshot.objects(Check.HINT, obj.ref.gk)
        if o.terminating and name in o.finalizers
    ]
    return (
        "Stripping skips the cleanup, and may leak what it manages. Restoring the controller "
        f"carries out every pending deletion ({words.describe([o.ref for o in pending or [obj]])})."
    )


def _closed_namespace(snapshot: Snapshot, obj: Obj, state: State) -> list[str]:
    asked = state == State.ALIVE and obj.ref.namespace
    namespace = snapshot.get(Check.HINT, kinds.namespace_ref(obj.ref.namespace)) if asked else None
    if namespace and namespace.terminating:
        return [
            f"{namespace.ref} is terminating: "
            "if the cleanup must create anything there, waiting will not help"
        ]
    return []


def pod_troubles(snapshot: Snapshot, workload: Obj) -> list[str]:
    troubles = []
    for pod in workloads.pods(snapshot, workload):
        states = (dig(s, "state", "waiting", "reason") for s in workloads.container_states(pod))
        reason = next(filter(None, states), None) or pod.field("status", "phase")
        troubles.append(f"Pod {pod.ref.name} is not ready: {reason}")
    return troubles[:_MOST_EVENTS]


def warnings_about(snapshot: Snapshot, obj: Obj) -> list[str]:
    """What controllers have said about an object, newest last."""
    fields = f"involvedObject.uid={obj.uid},type=Warning"
    if snapshot.catalog.get(kinds.EVENT):
        snapshot.ask(Listing(kinds.EVENT, obj.ref.namespace, True, fields))
    events = [e for e in snapshot.known(kinds.EVENT) if e.field("involvedObject", "uid") == obj.uid]
    events.sort(key=lambda e: (e.field("lastTimestamp") or e.field("eventTime") or "", e.ref))
    texts = dict.fromkeys(f"Event {e.field('reason')}: {e.field('message')}" for e in events)
    return list(texts)[-_MOST_EVENTS:]


def explain_pod(snapshot: Snapshot, pod: Obj) -> list[Cause]:
    node_name = pod.field("spec", "nodeName")
    if pod.deletion is None or not node_name or (pod.finished and pod.finalizers):
        return []
    ref = Ref(*kinds.NODE, "", node_name)
    node = snapshot.get(Check.HINT, ref)
    ready = node.condition("Ready") if node else {}
    left = pod.deletion - snapshot.now
    if (node and ready.get("status") != "True") or snapshot.is_absent(ref):
        state = "is not ready" if node else "no longer exists"
        return [
            Cause(
                Code.UNREADY_NODE,
                f"{ref} {state}, so nothing confirms that the Pod has stopped",
                ref,
                tuple(filter(None, [ready.get("message")])),
                commands.kubectl(snapshot, "delete", pod.ref, "--force"),
                "Its processes may still be running. Make sure that the node is off first.",
            )
        ]
    if left > 0:
        return [
            Cause(Code.GRACE_PERIOD, f"in its grace period, for up to {words.duration(left)} more")
        ]
    return [
        Cause(
            Code.SLOW_NODE,
            f"its grace period has ended, but {ref} has not confirmed that it stopped",
            evidence=tuple(warnings_about(snapshot, pod)),
            fix=commands.kubectl(snapshot, "describe", pod.ref),
        )
    ]
