"""Why something is stuck, or a step has failed."""

from enum import StrEnum

from msgspec import Struct
from msgspec.structs import force_setattr

from teardown.model.refs import Ref


class Code(StrEnum):
    ABSENT = "absent"
    PRESENT = "present"
    TERMINATING = "terminating"
    MORE = "more"
    CONTROLLER_ALIVE = "controller-alive"
    CONTROLLER_BARRED = "controller-barred"
    CONTROLLER_DOWN = "controller-down"
    CONTROLLER_ABSENT = "controller-absent"
    CONTROLLER_UNKNOWN = "controller-unknown"
    PAUSED = "paused"
    DEAD_WEBHOOK = "dead-webhook"
    DEAD_CONVERTER = "dead-converter"
    DEAD_APISERVICE = "dead-apiservice"
    DENIED = "denied"
    QUOTA = "quota"
    INVALID = "invalid"
    GRACE_PERIOD = "grace-period"
    SLOW_NODE = "slow-node"
    UNREADY_NODE = "unready-node"
    INSTANCES = "instances"
    DEPENDENTS = "dependents"
    CLAIM_IN_USE = "claim-in-use"
    VOLUME_IN_USE = "volume-in-use"
    IN_USE = "in-use"
    UNRECLAIMED = "unreclaimed"
    OWNER_CYCLE = "owner-cycle"
    COLLECTOR_REFUSED = "collector-refused"
    NO_PROVISIONER = "no-provisioner"
    REBUILT = "rebuilt"
    FORCED_NAMESPACE = "forced-namespace"
    NAMESPACE_CONTROLLER = "namespace-controller"
    BUILT_IN = "built-in"
    UNSEEN = "unseen"
    BLOCKED = "blocked"
    CHANGED = "changed"
    NEWCOMER = "newcomer"
    RECREATED = "recreated"
    LOST = "lost"
    UNFENCED = "unfenced"
    NOT_APPLIED = "not-applied"
    VOLUME_DATA = "volume-data"
    RECIPE_WAIT = "recipe-wait"
    HOOK = "hook"
    HOOK_FAILED = "hook-failed"
    ERROR = "error"


_REVIEW_AGAIN = "Run again to review it."
# What to say for a root cause that has no command.
_ADVICE = {
    Code.TERMINATING: "Nothing in sight holds it. Wait.",
    Code.CHANGED: _REVIEW_AGAIN,
    Code.NEWCOMER: _REVIEW_AGAIN,
    Code.UNSEEN: "Run again when it can be listed.",
    Code.RECREATED: "Stop whatever writes it, then run again.",
    Code.LOST: "No command brings it back. Restore it from a backup.",
    Code.UNFENCED: "Run again. If that fails too, leave the owner with --keep.",
    Code.NOT_APPLIED: "Find the webhook or controller that undoes the change, then run again.",
    Code.VOLUME_DATA: "Set its persistentVolumeClaimRetentionPolicy to Retain, then run again.",
    Code.RECIPE_WAIT: "Wait. Only the product's controller can finish that.",
    Code.HOOK: "Wait for it to finish.",
    Code.HOOK_FAILED: "Clear what stopped it, then run again.",
    Code.DENIED: "teardown never overrides a guard. Meet its condition, or have it lifted.",
    Code.DEAD_WEBHOOK: "Restore its backend, or have an administrator remove it.",
}


class Cause(Struct, frozen=True):
    """A node in the tree that leads from a stuck object down to what holds it."""

    code: Code
    summary: str
    ref: Ref | None = None
    evidence: tuple[str, ...] = ()
    fix: tuple[str, ...] = ()  # A command, word by word.
    warning: str = ""
    outside: bool = False  # Waiting will not clear it, and this run may not.
    similar: int = 0  # How many more objects are held the same way.
    causes: tuple["Cause", ...] = ()
    then: tuple[str, ...] = ()  # A command to run after `fix`.

    def __post_init__(self) -> None:
        if not (self.causes or self.fix or self.warning):
            force_setattr(self, "warning", _ADVICE.get(self.code, ""))

    def with_descendants(self) -> list["Cause"]:
        return [self, *(each for cause in self.causes for each in cause.with_descendants())]

    def leaves(self) -> list["Cause"]:
        return [cause for cause in self.with_descendants() if not cause.causes]
