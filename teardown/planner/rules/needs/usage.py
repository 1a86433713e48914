"""What an object uses outlives it: its parts, what it refers to, and what it runs on."""

from collections import defaultdict
from collections.abc import Iterator

from teardown.analysis import infrastructure, workloads
from teardown.analysis.references import References
from teardown.model import kinds, words
from teardown.model.refs import Ref
from teardown.planner.context import PlanContext
from teardown.planner.findings import Finding, Need, Note, Strength


def pods_before_their_parts(context: PlanContext) -> Iterator[Finding]:
    """Until it has really stopped. Workloads count too, since they can make more Pods."""
    users: dict[Ref, list[Ref]] = defaultdict(list)
    for workload in context.going(*kinds.WORKLOADS):
        for part in context.parts(workload):
            users[part].append(workload.ref)
    parts: dict[tuple[Ref, ...], list[Ref]] = defaultdict(list)
    for part, its_users in users.items():
        parts[tuple(its_users)].append(part)
    for first, then in parts.items():
        yield Need(first, then, "after the Pods that use it")


def referrers_before_referents(context: PlanContext) -> Iterator[Finding]:
    if not context.custom_kinds:
        return
    references = References(ref for ref in context.reach.entries if ref.gk != kinds.NAMESPACE)
    referrers: dict[Ref, list[Ref]] = defaultdict(list)
    for obj in context.going(*context.custom_kinds):
        for referent in references.referred_to_by(obj):
            referrers[referent].append(obj.ref)
    for referent, first in referrers.items():
        yield Need(first, [referent], "after what refers to it", Strength.REFERENCE)


def users_before_classes(context: PlanContext) -> Iterator[Finding]:
    users: dict[Ref, list[Ref]] = defaultdict(list)
    for obj in context.going(kinds.CLAIM, kinds.VOLUME, kinds.INGRESS):
        for part in infrastructure.parts(obj):
            users[part].append(obj.ref)
    for part, first in users.items():
        yield Need(first, [part], "after what uses it")


def volumes_before_drivers(context: PlanContext) -> Iterator[Finding]:
    drivers = [w.ref for w in context.workloads if infrastructure.is_storage_driver(w)]
    if not (drivers or context.reach.of(kinds.CSI_DRIVER)):
        return
    stored = {obj.ref for obj in context.reach.of(kinds.CLAIM, kinds.VOLUME)}
    mounting = [
        pod.ref
        for pod in context.going(kinds.POD)
        if any(use.ref.gk in (kinds.CLAIM, kinds.CSI_DRIVER) for use in workloads.uses(pod))
    ]
    then = [*drivers, *(obj.ref for obj in context.reach.of(kinds.CSI_DRIVER))]
    yield Need([*stored, *mounting], then, "after the volumes it serves", Strength.CONTROLLER)


def pods_before_network_plugins(context: PlanContext) -> Iterator[Finding]:
    plugins = [w.ref for w in context.workloads if infrastructure.is_network_plugin(w)]
    if plugins:
        first = [
            w.ref for w in context.going(*kinds.WORKLOADS) if infrastructure.is_on_pod_network(w)
        ]
        yield Need(first, plugins, "after the Pods on its network", Strength.INDIRECT)


def files_on_nodes(context: PlanContext) -> Iterator[Finding]:
    paths = sorted({path for w in context.workloads for path in infrastructure.kept_host_paths(w)})
    if paths:
        yield Note(f"Files on the nodes stay: {words.some(paths)}.")
