"""A Pod keeps what it uses until it has really stopped."""

from collections import defaultdict
from collections.abc import Iterator

from teardown.model import kinds
from teardown.model.refs import Ref
from teardown.planner.context import PlanContext
from teardown.planner.findings import Finding, Need


def pods_before_their_parts(context: PlanContext) -> Iterator[Finding]:
    # Workloads count too: until they are gone they can make more Pods.
    users: dict[Ref, list[Ref]] = defaultdict(list)
    for workload in context.going(*kinds.WORKLOADS):
        for part in context.parts(workload):
            users[part].append(workload.ref)
    parts: dict[tuple[Ref, ...], list[Ref]] = defaultdict(list)
    for part, its_users in users.items():
        parts[tuple(its_users)].append(part)
    for first, then in parts.items():
        yield Need(first, then, "after the Pods that use it")
