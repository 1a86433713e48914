"""What an object uses outlives it: its parts, what it refers to, and what it runs on."""

import re
from collections import defaultdict
from collections.abc import Iterator

from teardown.analysis import cascade, infrastructure, registrations, workloads
from teardown.analysis.references import References
from teardown.model import kinds, words
from teardown.model.objects import values_at
from teardown.model.refs import Ref
from teardown.planner.context import PlanContext
from teardown.planner.findings import Finding, Need, Note, Strength

_AROUND = (kinds.SERVICE, kinds.ENDPOINTS, kinds.ENDPOINT_SLICE, kinds.LEASE)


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


def pods_before_their_surroundings(context: PlanContext) -> Iterator[Finding]:
    """A stopping Pod drains connections, calls others and gives up its Lease.

    No spec says which, and its settings may be in a file, so all of its namespace's are kept.
    """
    gks = [gk for gk in context.reach.kinds() if gk in _AROUND or gk[1].endswith("NetworkPolicy")]
    around: dict[str, list[Ref]] = defaultdict(list)
    # To hold back one that has an owner would be to hold back the owner, on a mere guess.
    for obj in (obj for obj in context.reach.of(*gks) if not obj.owners):
        around[obj.ref.namespace].append(obj.ref)
    running: dict[str, list[Ref]] = defaultdict(list)
    for workload in context.reach.of(*kinds.WORKLOADS):
        running[workload.ref.namespace].append(workload.ref)
    for namespace, first in running.items():
        then = [*around[namespace], *around[""]]
        yield Need(first, then, "after the Pods that may use it", Strength.HINT)


def callers_before_services(context: PlanContext) -> Iterator[Finding]:
    """An application may write to its database for the last time as it stops."""
    callers: dict[Ref, set[Ref]] = defaultdict(set)
    for workload in context.workloads if context.reach.of(kinds.SERVICE) else ():
        for service in filter(context.reach.__contains__, infrastructure.called_services(workload)):
            callers[service].add(workload.ref)
    for service, first in callers.items():
        backends = {backend.ref for backend in registrations.backends(context.snapshot, service)}
        policies = context.reach.of(kinds.NETWORK_POLICY)
        beside = (obj.ref for obj in policies if obj.ref.namespace == service.namespace)
        then = [service, *backends, *beside]
        yield Need(context.families(first - backends), then, "after what calls it", Strength.HINT)


def pods_before_what_they_name(context: PlanContext) -> Iterator[Finding]:
    """Network attachments, secret stores and the like are named in annotations or CSI settings."""
    named: dict[str, list[Ref]] = defaultdict(list)
    for obj in context.reach.of(*context.custom_kinds):
        named[obj.ref.name].append(obj.ref)
    users: dict[Ref, set[Ref]] = defaultdict(set)
    for workload in context.workloads if named else ():
        template, home = workloads.template(workload), workload.ref.namespace
        paths = ("metadata.annotations", "spec.volumes.csi.volumeAttributes")
        texts = [
            str(v) for path in paths for found in values_at(template, path) for v in found.values()
        ]
        own = workload.annotations.values() if workload.ref.gk == kinds.POD else ()
        tokens = set(re.findall(r"[a-z0-9.-]+", " ".join([*texts, *own])))
        for ref in (ref for word in tokens & named.keys() for ref in named[word]):
            if ref.namespace in ("", home) or ref.namespace in tokens:
                users[ref].add(workload.ref)
    for ref, first in users.items():
        yield Need(context.families(first), [ref], "after the Pods that name it", Strength.HINT)


def referrers_before_referents(context: PlanContext) -> Iterator[Finding]:
    if not context.custom_kinds:
        return
    # An account that stays can still lose its rights.
    named = {*context.reach.entries, *context.rbac_by_subject}
    references = References(ref for ref in named if ref.gk != kinds.NAMESPACE)
    referrers: dict[Ref, list[Ref]] = defaultdict(list)
    for obj in context.going(*context.custom_kinds):
        for referent in references.referred_to_by(obj):
            referrers[referent].append(obj.ref)
    for referent, first in referrers.items():
        yield Need(first, [referent], "after what refers to it", Strength.REFERENCE)
        if referent.gk == kinds.ACCOUNT:
            rights = context.rights(referent)
            yield Need(first, rights, "after what acts with it", Strength.REFERENCE)


def users_before_classes(context: PlanContext) -> Iterator[Finding]:
    users: dict[Ref, list[Ref]] = defaultdict(list)
    for obj in context.going(*{*cascade.STORES, *(user for user, _, _ in infrastructure.FIELDS)}):
        for part in infrastructure.parts(obj):
            users[part].append(obj.ref)
    for part, first in users.items():
        yield Need(first, [part], "after what uses it")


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
