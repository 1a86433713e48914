"""Why a kubelet has not confirmed that a Pod has stopped."""

from teardown.diagnose import commands
from teardown.diagnose.events import warnings_about
from teardown.model import kinds, words
from teardown.model.causes import Cause, Code
from teardown.model.objects import Obj
from teardown.model.refs import Ref
from teardown.model.snapshot import Check, Snapshot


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
            Cause(
                Code.GRACE_PERIOD,
                f"in its grace period, for up to {words.duration(left)} more",
                warning="Wait. A grace period is never cut short.",
            )
        ]
    return [
        Cause(
            Code.SLOW_NODE,
            f"its grace period has ended, but {ref} has not confirmed that it stopped",
            evidence=tuple(warnings_about(snapshot, pod)),
            fix=commands.kubectl(snapshot, "describe", pod.ref),
        )
    ]
