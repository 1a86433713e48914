"""Why something is stuck, or a step has failed."""

from enum import StrEnum

from msgspec import Struct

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

    def leaves(self) -> list["Cause"]:
        return [leaf for cause in self.causes for leaf in cause.leaves()] or [self]
