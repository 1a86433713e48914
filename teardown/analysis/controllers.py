"""Who serves this: infers controllers, which Kubernetes itself does not record."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from enum import IntFlag
from functools import cache
from posixpath import basename
from typing import NamedTuple

from teardown.analysis import infrastructure, workloads
from teardown.analysis.rbac import Grant, Rbac, subjects_for
from teardown.model import kinds
from teardown.model.objects import Obj, by_ref, values_at
from teardown.model.refs import GroupKind, Ref
from teardown.model.snapshot import EVERYWHERE, Check, Snapshot, Unseen

# Too common in finalizer names to tie one to a product.
_VAGUE_WORDS = {"k8s", "x-k8s", "kubernetes", "finalizer", "finalizers", "example", "github"}
_COMMON_MANAGERS = {"manager", "controller", "operator", "main", "app", "unknown", "python"}
# The field in which a class names its controller, and the kind that the controller writes.
CLASSES = {
    kinds.INGRESS_CLASS: ("spec.controller", kinds.INGRESS),
    kinds.GATEWAY_CLASS: ("spec.controllerName", kinds.GATEWAY),
    kinds.STORAGE_CLASS: ("provisioner", kinds.VOLUME),
}

Rights = Callable[[GroupKind, str], list[tuple[Obj, Grant]]]


class Evidence(IntFlag):
    """What ties a workload to an object, beyond the right to write it. More is likelier."""

    NAMED = 1  # It is the finalizer's field manager, or is set up with the class's controller name.
    ENTITLED = 2  # Its RBAC names the custom kind, or the finalizer bears its name or group.


class Candidate(NamedTuple):
    workload: Obj
    grants: list[Grant]
    evidence: Evidence


def adders(obj: Obj, finalizer: str) -> list[str]:
    return [writer.manager for writer in obj.writers if finalizer in writer.finalizers]


def is_common(manager: str) -> bool:
    """So many programs go by such a name that a match says little."""
    return manager.lower() in _COMMON_MANAGERS


def is_related(finalizer: str, group: str) -> bool:
    """Whether a finalizer's name and an API group share their last two labels."""
    tail = group.split(".")[-2:]
    if tail[0] in _VAGUE_WORDS:
        tail = group.split(".")[-3:]
    return bool(group) and f".{finalizer.partition('/')[0]}".endswith("." + ".".join(tail))


def holds(workload: Obj, lease: Obj) -> bool:
    holder = lease.field("spec", "holderIdentity") or ""
    name = workload.ref.name
    return holder == name or holder.startswith((f"{name}-", f"{name}_"))


def named(snapshot: Snapshot, name: str) -> list[Obj] | Unseen:
    """The workloads of a product's controller, by a part of their name."""
    hosts = (kinds.DEPLOYMENT, kinds.STATEFUL_SET)
    gaps = [snapshot.unlisted(gk, EVERYWHERE) for gk in hosts]
    found = (obj for gk in hosts for obj in snapshot.known(gk) if name in obj.ref.name)
    return next(filter(None, gaps), None) or by_ref(snapshot.detailed(Check.CONTROLLERS, found))


class Controllers:
    """Finds the workloads that may serve a finalizer, a kind or a class, with the evidence."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        self.rbac = Rbac(snapshot)
        self._by_subject: Callable[[str], dict[Ref, list[Obj]]] = cache(
            lambda namespace: self._index(
                snapshot.bodies(Check.CONTROLLERS, kinds.WORKLOADS, namespace)
            )
        )
        self._aliases: Callable[[Ref], set[str]] = cache(self._aliases_of)
        self._verdicts: dict[object, list[Candidate]] = {}

    def _index(self, found: Iterable[Obj]) -> dict[Ref, list[Obj]]:
        index = defaultdict(list)
        for workload in by_ref(found):
            if workloads.is_top(self._snapshot, workload) and not workload.finished:
                # In a stalled rollout, the Pod that serves may have an earlier account.
                runners = (workload, *workloads.pods(self._snapshot, workload))
                for subject in {s for r in runners for s in subjects_for(workloads.account(r))}:
                    index[subject].append(workload)
        return index

    def running_as(self, subject: Ref) -> list[Obj]:
        return self._by_subject(subject.namespace).get(subject, [])

    def rights_of(self, some: list[Obj]) -> Rights:
        """Gives a function that tells which of these have any access to a kind in a namespace."""
        index = self._index(some)
        return lambda gk, namespace: [
            (workload, grant)
            for grant in (self.rbac.grants(gk, namespace) if index else ())
            for workload in index.get(grant.account, ())
        ]

    def _aliases_of(self, ref: Ref) -> set[str]:
        """Names under which a workload's process may appear as a field manager."""
        workload, names = self._snapshot.by_ref[ref], {ref.name}
        for container in workloads.containers(workloads.pod_spec(workload)):
            image = basename(container.get("image", "")).partition("@")[0].partition(":")[0]
            command = basename((container.get("command") or [""])[0])
            names |= {container.get("name", ""), image, command}
        for lease in self._snapshot.bodies(Check.CONTROLLERS, [kinds.LEASE], ref.namespace):
            if holds(workload, lease):
                names.update(writer.manager for writer in lease.writers)
        return {name.lower() for name in names if name}

    def is_called(self, workload: Obj, manager: str) -> bool:
        return manager.lower() in self._aliases(workload.ref)

    def answers_to(self, workload: Obj, manager: str) -> bool:
        manager = manager.lower()
        return bool(manager) and any(
            name == manager
            or manager.startswith(f"{name}-")
            or name.startswith(f"{manager}-")
            or name.endswith(f"-{manager}")
            for name in self._aliases(workload.ref)
        )

    def writers_of(self, obj: Obj) -> list[Grant]:
        grants = self.rbac.grants(obj.ref.gk, obj.ref.namespace)
        return [grant for grant in grants if grant.writes and grant.reaches(obj.ref.name)]

    def _holders(self, grants: Iterable[Grant]) -> list[tuple[Obj, list[Grant]]]:
        held: dict[Ref, list[Grant]] = defaultdict(list)
        for grant in grants:
            for workload in self.running_as(grant.account):
                held[workload.ref].append(grant)
        return [(self._snapshot.by_ref[ref], held[ref]) for ref in sorted(held)]

    def of_finalizer(self, obj: Obj, finalizer: str) -> list[Candidate]:
        """Workloads that may clear a finalizer. `*` on `*` alone does not make one."""
        grants, managers = self.writers_of(obj), adders(obj, finalizer)
        key = (obj.ref.gk, finalizer, tuple(managers), tuple(grants))
        if key not in self._verdicts:
            found = self._verdicts[key] = []
            for workload, own in self._holders(grants):
                explicit = any(grant.explicit for grant in own)
                signed = any(self.answers_to(workload, manager) for manager in managers)
                entitled = (explicit and kinds.is_custom(obj.ref.group)) or self._is_named_in(
                    workload, own, finalizer
                )
                evidence = Evidence(Evidence.NAMED * signed + Evidence.ENTITLED * entitled)
                found += [Candidate(workload, own, evidence)] if explicit or evidence else []
        return self._verdicts[key]

    def likeliest(self, obj: Obj, finalizer: str) -> list[Candidate]:
        """Leaves out those that can merely write a built-in kind, as many workloads can."""
        found = self.of_finalizer(obj, finalizer)
        best = max((candidate.evidence for candidate in found), default=0)
        # Permission on the kind does not outweigh having written the finalizer.
        wanted = {best, Evidence.NAMED} if best == Evidence.ENTITLED else {best}
        return [candidate for candidate in found if best and candidate.evidence in wanted]

    def of_kind(self, gk: GroupKind) -> list[Candidate]:
        """Workloads whose own role lets them write a kind, in any namespace."""
        bindings = self._snapshot.bodies(Check.CONTROLLERS, [kinds.ROLE_BINDING])
        namespaces = {EVERYWHERE, *(binding.ref.namespace for binding in bindings)}
        grants = {
            g for ns in namespaces for g in self.rbac.grants(gk, ns) if g.explicit and g.writes
        }
        # Charts add their kinds to `edit` and `admin`, which all sorts of accounts hold.
        own = (g for g in grants if not self._snapshot.by_ref[g.role].field("aggregationRule"))
        return [Candidate(*holder, Evidence.ENTITLED) for holder in self._holders(own)]

    def of_class(self, obj: Obj) -> list[Candidate]:
        """Workloads that may act for an IngressClass, GatewayClass or StorageClass."""
        path, written = CLASSES[obj.ref.gk]
        name = str(next(values_at(obj.body, path), obj.ref.name))
        grants = self.rbac.grants(written, EVERYWHERE)
        able = (g for g in grants if g.explicit and (g.writes or g.creates or not g.verbs))
        return [
            Candidate(
                workload, own, Evidence(Evidence.NAMED * infrastructure.mentions(workload, name))
            )
            for workload, own in self._holders(able)
        ]

    def of_volume(self, volume: Obj) -> list[Candidate]:
        """Workloads that may delete a volume once it is released, CSI drivers or not."""
        name, found = infrastructure.provisioner(volume), []
        for workload, own in self._holders(
            g for g in self.rbac.grants(kinds.VOLUME, "") if g.deletes
        ):
            is_named = bool(name) and infrastructure.mentions(workload, name)
            is_entitled = any(grant.explicit for grant in own)
            evidence = Evidence(Evidence.NAMED * is_named + Evidence.ENTITLED * is_entitled)
            found.append(Candidate(workload, own, evidence))
        return found

    def _is_named_in(self, workload: Obj, grants: list[Grant], finalizer: str) -> bool:
        """Whether a finalizer's name points at the workload, or at a group that it serves."""
        words = set(finalizer.partition("/")[0].split(".")[:-1]) - _VAGUE_WORDS
        return any(f"-{word}-" in f"-{workload.ref.name}-" for word in words) or any(
            kinds.is_custom(group) and is_related(finalizer, group)
            for grant in grants
            for rule in self.rbac.rules(self._snapshot.by_ref[grant.binding])
            for group in rule.get("apiGroups") or ()
        )
