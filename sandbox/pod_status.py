"""What a Pod's annotations ask the stand-in kubelet to play, and the status that shows it."""

from dataclasses import dataclass
from datetime import UTC, datetime

from sandbox.objects import Obj

PREFIX = "sandbox.example.org/"
SHUTDOWN = PREFIX + "shutdown-seconds"
CRASH = PREFIX + "crash-loop"
PULL_ERROR = PREFIX + "image-pull-error"
EXIT_CODE = PREFIX + "exit-code"
EXIT_AFTER = PREFIX + "exit-after-seconds"
LOG = PREFIX + "log"


@dataclass(frozen=True)
class State:
    phase: str
    waiting: str = ""
    exit_code: int = 0


RUNNING = State("Running")
_CRASHING = State("Running", "CrashLoopBackOff", 1)
_UNPULLED = State("Pending", "ImagePullBackOff")


def annotation(pod: Obj, name: str, default: str = "") -> str:
    return str(pod["metadata"].get("annotations", {}).get(name, default))


def exited(code: int) -> State:
    return State("Failed" if code else "Succeeded", exit_code=code)


def state_at(pod: Obj, age: float) -> tuple[State, float | None]:
    """The Pod's state `age` seconds after it started, and the time until that changes."""
    if annotation(pod, PULL_ERROR):
        return _UNPULLED, None
    if annotation(pod, CRASH):
        return _CRASHING, None
    policy = pod["spec"]["restartPolicy"]
    if policy == "Always":
        return RUNNING, None
    if (left := float(annotation(pod, EXIT_AFTER, "0")) - age) > 0:
        return RUNNING, left
    code = int(annotation(pod, EXIT_CODE, "0"))
    return (_CRASHING if code and policy == "OnFailure" else exited(code)), None


def status(pod: Obj, state: State, ip: str) -> Obj:
    now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
    ready = state == RUNNING
    conditions = {"PodScheduled": True, "Initialized": True}
    conditions |= {"ContainersReady": ready, "Ready": ready}
    return {
        "phase": state.phase,
        "podIP": ip,
        "podIPs": [{"ip": ip}],
        "startTime": pod["status"].get("startTime", now),
        "conditions": [
            {"type": name, "status": str(holds), "lastTransitionTime": now}
            for name, holds in conditions.items()
        ],
        "containerStatuses": [_container(each, state, now) for each in pod["spec"]["containers"]],
    }


def _container(container: Obj, state: State, now: str) -> Obj:
    reason = "Error" if state.exit_code else "Completed"
    ended = {"terminated": {"exitCode": state.exit_code, "reason": reason, "finishedAt": now}}
    current: Obj = {"running": {"startedAt": now}} if state == RUNNING else ended
    if state.waiting:
        action = "pulling image" if state == _UNPULLED else "restarting failed container"
        message = f'Back-off {action} "{container["image"]}"'
        current = {"waiting": {"reason": state.waiting, "message": message}}
    return {
        "name": container["name"],
        "image": container["image"],
        "imageID": "",
        "ready": state == RUNNING,
        "started": state == RUNNING,
        "restartCount": 6 if state == _CRASHING else 0,
        "state": current,
        "lastState": ended if state == _CRASHING else {},
    }
