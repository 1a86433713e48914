"""OLM's kinds and labels, and the label by which a rerun finds what OLM's objects named."""

import hashlib
from collections.abc import Collection, Iterator

from teardown.model import words
from teardown.model.actions import Patch
from teardown.model.objects import Obj
from teardown.model.refs import Ref
from teardown.planner.context import PlanContext
from teardown.planner.findings import Task

V0_GROUP = "operators.coreos.com"
SUBSCRIPTION = (V0_GROUP, "Subscription")
INSTALL_PLAN = (V0_GROUP, "InstallPlan")
CSV = (V0_GROUP, "ClusterServiceVersion")
VIEW = (V0_GROUP, "Operator")
OWNER = "olm.owner"
COPIED_FROM = "olm.copiedFrom"

V1_GROUP = "olm.operatorframework.io"
EXTENSION = (V1_GROUP, "ClusterExtension")

TRAIL = "teardown/operator"


def trail(name: str) -> str:
    """A label's value is too short for some names."""
    return hashlib.sha256(name.encode()).hexdigest()[:20]


def view_name(package: str, namespace: str) -> str:
    return f"{package}.{namespace}"


def component_label(view: str) -> str:
    return f"{V0_GROUP}/{view[:63].rstrip('._-')}"


def package_of(csv: Obj) -> str | None:
    prefix, suffix = f"{V0_GROUP}/", f".{csv.ref.namespace}"
    keys = (key for key in sorted(csv.labels) if key.startswith(prefix) and key.endswith(suffix))
    return next((key[len(prefix) : -len(suffix)] for key in keys), None)


def owning_csv(obj: Obj) -> Ref | None:
    labels = obj.labels
    if labels.get("olm.owner.kind") != CSV[1] or OWNER not in labels:
        return None
    return Ref(*CSV, labels.get("olm.owner.namespace", ""), labels[OWNER])


def owning_extension(obj: Obj) -> Ref | None:
    name = obj.labels.get(f"{V1_GROUP}/owner-name")
    return Ref(*EXTENSION, "", name) if name else None


def subscribed_csvs(subscription: Obj) -> set[Ref]:
    names = (subscription.field("status", field) for field in ("installedCSV", "currentCSV"))
    return {Ref(*CSV, subscription.ref.namespace, name) for name in names if name}


def relabel(
    context: PlanContext, title: str, refs: Collection[Ref], labels: dict[str, str | None]
) -> Iterator[Task]:
    """A task for the objects that still need the change. `title` has `{}` for their place."""
    known = context.snapshot.by_ref
    due = sorted(r for r in refs if any(known[r].labels.get(k) != v for k, v in labels.items()))
    if due:
        patch = Patch({"metadata": {"labels": labels}}, items=context.items(due))
        yield Task(f"{title} {labels} {due[0]}", title.format(words.describe(due)), patch)


def lay_trail(context: PlanContext, refs: Collection[Ref], name: str) -> list[Task]:
    return list(relabel(context, "Label {}, for a rerun to find", refs, {TRAIL: trail(name)}))
