"""The risks that `--allow` can accept. Imports nothing, since `--help` needs it."""

RISKS = {
    "foreign-instances": "a CRD has instances that the target neither names nor owns",
    "foreign-contents": "a namespace holds someone else's objects",
    "stranded": "an object that stays loses the last controller of its finalizer",
    "managed-data": "a recipe destroys what the product manages",
    "volume-data": "a claim goes, and its volume is set to be deleted",
    "in-use": "something that stays depends on something that goes",
    "managed": "a manager outside the plan would put it back",
    "unseen": "part of what would go could not be listed",
    "unfenced": "kept dependents cannot be guarded against their controller",
}
