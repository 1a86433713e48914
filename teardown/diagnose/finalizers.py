"""Why a controller has not cleared its finalizer."""

from teardown.analysis import rbac, workloads
from teardown.analysis.controllers import adders
from teardown.analysis.liveness import Liveness, State
from teardown.diagnose import commands, refusals
from teardown.diagnose.events import MOST_EVENTS, refused_creations, warnings_about
from teardown.model import kinds, platforms, words
from teardown.model.causes import Cause, Code
from teardown.model.conventions import pause_marker
from teardown.model.objects import Obj, dig
from teardown.model.snapshot import Check, Probe, Snapshot


def explain_finalizer(liveness: Liveness, obj: Obj, name: str) -> list[Cause]:
    """A controller that is refused its write is not to blame."""
    snapshot, cause = liveness.snapshot, _of_controller(liveness, obj, name)
    if not obj.terminating:
        return [cause]
    state, controllers = liveness.judge(obj, name)
    if state == State.ALIVE and (paused := _paused(snapshot, obj, name)):
        return [paused]
    known = [c for c in controllers if state == State.ALIVE and workloads.is_workload(c.ref)]
    user = rbac.user_of(workloads.account(known[0])) if known else ""
    refused = refusals.of_write(snapshot, obj, name, user)
    if refused and known and refusals.is_for_controller(snapshot, Probe(obj.ref, name, user)):
        summary = f"finalizer {name}: {known[0].ref} is running, but cannot remove it"
        return [
            Cause(
                Code.BLOCKED,
                summary,
                evidence=cause.evidence,
                causes=tuple(refused),
                outside=all(c.outside for c in refused),
            )
        ]
    places = (obj.ref.namespace, *(controller.ref.namespace for controller in known[:1]))
    return [*refused, cause, *(refused_creations(snapshot, obj, places) if known else ())]


def _paused(snapshot: Snapshot, obj: Obj, name: str) -> Cause | None:
    marker = pause_marker(obj)
    if not (marker or obj.condition("Paused").get("status") == "True"):
        return None
    verb, flags = ("annotate", [f"{marker}-"]) if marker else ("describe", [])
    return Cause(
        Code.PAUSED,
        f"finalizer {name}: its controller ignores it, because it is paused",
        evidence=tuple(_conditions(obj)),
        fix=commands.kubectl(snapshot, verb, obj.ref, *flags),
        warning="Resuming it runs the cleanup, which may destroy what it manages.",
    )


def _conditions(obj: Obj) -> list[str]:
    """Where a controller that has no Events to show says what is wrong."""
    found = (c for c in obj.each("status", "conditions") if isinstance(c, dict))
    failing = (c for c in found if (c.get("status") == "True") == (c.get("type") == "Paused"))
    texts = (
        ": ".join(str(c[k]) for k in ("type", "reason", "message") if c.get(k)) for c in failing
    )
    return [f"condition {text}" for text in texts][:MOST_EVENTS]


def _of_controller(liveness: Liveness, obj: Obj, name: str) -> Cause:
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
        case State.UNKNOWN if platform := platforms.run_by(name):
            text, fix = (
                f"{platform} runs its controller out of sight, and it has not finished",
                force,
            )
            evidence.append("it never will, if the feature that it belongs to was switched off")
        case State.UNKNOWN:
            text, fix = "its controller is unknown", force
            evidence.append("you may not read the RBAC, workloads or Leases that would show it")
    return Cause(
        Code[f"CONTROLLER_{state.name}"],
        f"finalizer {name}: {text}",
        evidence=(
            *evidence,
            *warnings_about(snapshot, obj),
            *(_conditions(obj) if state == State.ALIVE and kinds.is_custom(obj.ref.group) else ()),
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
    # Where no Pod could be made, as under a full quota, the workload says why.
    refused = (o.condition("ReplicaFailure") for o in workloads.family(snapshot, workload))
    troubles += sorted({condition["message"] for condition in refused if "message" in condition})
    return troubles[:MOST_EVENTS]
