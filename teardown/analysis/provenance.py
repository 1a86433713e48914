"""Who made this: a person or installer, the cluster itself, or a controller at run time."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from enum import Enum, auto
from functools import cached_property

from teardown.analysis.controllers import Controllers, holds, is_common
from teardown.analysis.rbac import Grant
from teardown.model import kinds, platforms
from teardown.model.objects import Obj
from teardown.model.refs import Ref
from teardown.model.snapshot import Snapshot

_INSTALLERS = re.compile(
    r"kubectl|oc$|helm|kapp|kpt|kluctl|werf|nelm|argocd-controller|kustomize|flux$|terraform"
    r"|hashicorp|pulumi|k9s|mozilla|dashboard|before-first-apply",
    re.IGNORECASE,
)
_CLUSTER_MANAGERS = platforms.MANAGERS | {"teardown"}
_SYSTEM_NAMESPACES = {"default", "kube-system", "kube-public", "kube-node-lease"}
# The API server keeps its own objects of these kinds in place.
_BOOTSTRAPPED = {"PriorityClass", "FlowSchema", "PriorityLevelConfiguration", "ServiceCIDR"}
_BOOTSTRAPPED |= {"IPAddress", "ConfigMap", "Service", "Lease"}
_BOOTSTRAPPERS = ("kube-apiserver", "api-priority-and-fairness-config-producer")
_TOKEN = re.compile(r"(\w+)-(?:token|dockercfg)-[a-z0-9]{5}")


def was_installed(obj: Obj) -> bool:
    """Whether a person or a deployment tool wrote the object, rather than a controller alone."""
    return any(_INSTALLERS.match(writer.manager) for writer in obj.writers)


def authors(obj: Obj) -> set[str]:
    """Its field managers, less those of the cluster, which write to all sorts of objects."""
    return {writer.manager for writer in obj.writers} - _CLUSTER_MANAGERS


def is_part_of_cluster(obj: Obj) -> bool:
    ref = obj.ref
    if ref.group == kinds.RBAC_GROUP:
        return obj.labels.get("kubernetes.io/bootstrapping") == "rbac-defaults"
    if ref.gk == kinds.API_SERVICE:
        return "kube-aggregator.kubernetes.io/automanaged" in obj.labels
    if ref.gk == kinds.NAMESPACE:
        return ref.name in _SYSTEM_NAMESPACES
    if ref.kind in _BOOTSTRAPPED and ref.namespace in ("", *_SYSTEM_NAMESPACES):
        is_api = ref == Ref(*kinds.SERVICE, "default", "kubernetes")
        return is_api or any(writer.manager.startswith(_BOOTSTRAPPERS) for writer in obj.writers)
    return ref.gk == kinds.NODE


def is_namespace_default(ref: Ref) -> bool:
    return (ref.kind, ref.name) in platforms.NAMESPACE_DEFAULTS and not kinds.is_custom(ref.group)


def is_cluster_made(obj: Obj) -> bool:
    """Made, and removed, by the cluster itself. It never appears in a plan."""
    if obj.ref.gk == kinds.ENDPOINTS:
        return not authors(obj)
    if obj.ref.gk == kinds.ENDPOINT_SLICE:
        return any(owner.gk == kinds.ENDPOINTS for owner in obj.owners)
    return is_namespace_default(obj.ref)


def is_platform_made(snapshot: Snapshot, obj: Obj) -> bool:
    """Put in a namespace, and put back for as long as that exists, so it can only go with it."""
    ref = obj.ref
    account = ref.name if ref.gk == kinds.ACCOUNT else ""
    token = _TOKEN.fullmatch(ref.name) if ref.gk == kinds.SECRET else None
    if token and token[1] in map(obj.annotations.get, platforms.TOKEN_MARKS):
        account = token[1]
    if account in platforms.ACCOUNTS:
        proof = Ref(*kinds.ROLE_BINDING, ref.namespace, platforms.ACCOUNTS[account])
        is_there = proof in snapshot.by_ref or bool(snapshot.catalog.get(kinds.PROJECT))
    else:
        is_there = account == "default" or not platforms.COPY_MARKS.isdisjoint(obj.labels)
    return is_cluster_made(obj) or (is_there and not was_installed(obj))


class Sign(Enum):
    """What shows that a workload or custom resource is behind an object."""

    ASKS_FOR_IT = auto()
    RBAC_NAMES_IT = auto()
    FIELD_MANAGER = auto()
    HOLDS_THE_LEASE = auto()


class Provenance:
    """Tells which of some workloads made an object at run time, with the evidence.

    `requests` gives pairs of a workload or custom resource, and an object that it refers to.
    """

    def __init__(
        self,
        controllers: Controllers,
        suspects: list[Obj],
        requests: Callable[[], Iterable[tuple[Ref, Ref]]],
    ) -> None:
        self._controllers = controllers
        self._suspects = {workload.ref: workload for workload in suspects}
        self._rights = controllers.rights_of(suspects)
        self._requests = requests

    @cached_property
    def _askers(self) -> dict[Ref, list[Ref]]:
        askers = defaultdict(list)
        for asker, wanted in self._requests():
            askers[wanted].append(asker)
        return askers

    def makers(self, obj: Obj) -> dict[Ref, Sign]:
        if was_installed(obj):
            return {}
        ref, answers_to = obj.ref, self._controllers.answers_to
        can_be_asked_for = ref.gk in (kinds.SECRET, kinds.CONFIG_MAP, kinds.CLAIM)
        found = dict.fromkeys(
            self._askers.get(ref, ()) if can_be_asked_for else (), Sign.ASKS_FOR_IT
        )
        rights, managers = self._rights(ref.gk, ref.namespace), authors(obj)
        found |= {w.ref: Sign.RBAC_NAMES_IT for w, g in rights if g.writes and ref.name in g.names}
        # Every writer must be a suspect: a controller also signs what it merely finalizes.
        if all(any(answers_to(w, manager) for w, _ in rights) for manager in managers):
            found |= {
                workload.ref: Sign.FIELD_MANAGER
                for workload, grant in rights
                for manager in managers
                if grant.creates
                and answers_to(workload, manager)
                and not self._is_ambiguous(manager, grant, ref)
            }
        if ref.gk == kinds.LEASE:
            found |= {r: Sign.HOLDS_THE_LEASE for r, w in self._suspects.items() if holds(w, obj)}
        return found

    def may_create(self, ref: Ref) -> bool:
        return any(grant.creates for _, grant in self._rights(ref.gk, ref.namespace))

    def _is_ambiguous(self, manager: str, grant: Grant, ref: Ref) -> bool:
        """Whether another product's controller could have signed with that name."""
        if not is_common(manager) or kinds.is_custom(ref.group):
            return is_common(manager)
        controllers = self._controllers
        return not grant.binding.namespace and any(
            rival.ref not in self._suspects and controllers.is_called(rival, manager)
            for other in controllers.rbac.grants(ref.gk, ref.namespace)
            if other.creates
            for rival in controllers.running_as(other.account)
        )
