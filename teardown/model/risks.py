"""The reasons to refuse a plan. `--help` needs these, so this imports nothing of the package."""

from enum import StrEnum


class RiskName(StrEnum):
    FOREIGN_INSTANCES = "foreign-instances"
    FOREIGN_CONTENTS = "foreign-contents"
    STRANDED = "stranded"
    MANAGED_DATA = "managed-data"
    VOLUME_DATA = "volume-data"
    IN_USE = "in-use"
    MANAGED = "managed"
    UNSEEN = "unseen"
    UNFENCED = "unfenced"
    BLOCKED = "blocked"
    CHANGED = "changed"
    CYCLE = "cycle"
    DEAD_CONTROLLER = "dead-controller"
    FORBIDDEN = "forbidden"
    GENERATED_APPS = "generated-apps"
    HOOKS = "hooks"
    KEEP_UNMATCHED = "keep-unmatched"
    KEPT = "kept"
    NAMESPACE = "namespace"
    OTHER_CLUSTER = "other-cluster"
    PROTECTED = "protected"
    RECIPE = "recipe"
    UNLISTED = "unlisted"
    UNMARKED = "unmarked"


# Those that `--allow` can accept. The others always refuse.
RISKS: dict[str, str] = {
    RiskName.FOREIGN_INSTANCES: "a CRD has instances that the target neither names nor owns",
    RiskName.FOREIGN_CONTENTS: "a namespace holds someone else's objects",
    RiskName.STRANDED: "an object that stays loses the last controller of its finalizer",
    RiskName.MANAGED_DATA: "a recipe destroys what the product manages",
    RiskName.VOLUME_DATA: "the data on a volume or in a snapshot is deleted",
    RiskName.IN_USE: "something that stays depends on something that goes",
    RiskName.MANAGED: "a manager outside the plan would put it back",
    RiskName.UNSEEN: "part of what would go could not be listed",
    RiskName.UNFENCED: "kept dependents cannot be guarded against their controller",
}
