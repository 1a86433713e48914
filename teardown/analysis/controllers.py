"""Infers which workloads serve which objects, which Kubernetes itself does not record."""

from collections import defaultdict
from collections.abc import Callable
from functools import cache
from posixpath import basename
from typing import NamedTuple

from teardown.analysis import workloads
from teardown.analysis.rbac import Grant, Rbac, subjects_for
from teardown.model import kinds
from teardown.model.objects import Obj
from teardown.model.refs import Ref
from teardown.model.snapshot import Snapshot

# Too common in finalizer names to tie one to a product.
_VAGUE_WORDS = {"k8s", "x-k8s", "kubernetes", "finalizer", "finalizers", "example", "github"}
_SIGNED, _ENTITLED = 1, 2
_COMMON_MANAGERS = {"manager", "controller", "operator", "main", "app", "unknown", "python"}


class Candidate(NamedTuple):
    workload: Obj
    grants: list[Grant]
    certainty: int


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


class Controllers:
    def __init__(self, snapshot: Snapshot, access: Rbac) -> None:
        self._snapshot = snapshot
        self._access = access
        self._by_subject: Callable[[str], dict[Ref, list[Obj]]] = cache(self._index)
        self._aliases: Callable[[str], set[str]] = cache(self._aliases_of)
        self._verdicts: dict[object, list[Candidate]] = {}

    def _index(self, namespace: str) -> dict[Ref, list[Obj]]:
        index = defaultdict(list)
        found = self._snapshot.bodies(kinds.WORKLOADS, namespace)
        for workload in sorted(found, key=lambda obj: obj.ref):
            if workloads.is_top(self._snapshot, workload) and not workload.finished:
                # In a stalled rollout, the Pod that serves may have an earlier account.
                runners = (workload, *workloads.pods(self._snapshot, workload))
                for subject in {
                    s for each in runners for s in subjects_for(workloads.account(each))
                }:
                    index[subject].append(workload)
        return index

    def running_as(self, subject: Ref) -> list[Obj]:
        return self._by_subject(subject.namespace).get(subject, [])

    def _aliases_of(self, uid: str) -> set[str]:
        """Names under which a workload's process may appear as a field manager."""
        workload = self._snapshot.by_uid[uid]
        names = {workload.ref.name}
        for container in workloads.containers(workloads.pod_spec(workload)):
            image = basename(container.get("image", "")).partition("@")[0].partition(":")[0]
            command = basename((container.get("command") or [""])[0])
            names |= {container.get("name", ""), image, command}
        for lease in self._snapshot.objects(kinds.LEASE, workload.ref.namespace, bodies=True):
            if holds(workload, lease):
                names.update(writer.manager for writer in lease.writers)
        return {name.lower() for name in names if name}

    def is_called(self, workload: Obj, manager: str) -> bool:
        return manager.lower() in self._aliases(workload.uid)

    def answers_to(self, workload: Obj, manager: str) -> bool:
        manager = manager.lower()
        return bool(manager) and any(
            name == manager
            or manager.startswith(f"{name}-")
            or name.startswith(f"{manager}-")
            or name.endswith(f"-{manager}")
            for name in self._aliases(workload.uid)
        )

    def writers_of(self, obj: Obj) -> list[Grant]:
        grants = self._access.grants(obj.ref.gk, obj.ref.namespace)
        return [grant for grant in grants if grant.writes and grant.reaches(obj.ref.name)]

    def candidates(self, obj: Obj, finalizer: str) -> list[Candidate]:
        """Workloads that may clear a finalizer. `*` on `*` alone does not make one."""
        grants = self.writers_of(obj)
        key = (obj.ref.gk, finalizer, tuple(adders(obj, finalizer)), tuple(grants))
        if key not in self._verdicts:
            held: dict[str, list[Grant]] = defaultdict(list)
            for grant in grants:
                for workload in self.running_as(grant.account):
                    held[workload.uid].append(grant)
            weighed = (self._weigh(uid, own, obj, finalizer) for uid, own in held.items())
            found = [candidate for candidate in weighed if candidate]
            self._verdicts[key] = sorted(found, key=lambda candidate: candidate.workload.ref)
        return self._verdicts[key]

    def likeliest(self, obj: Obj, finalizer: str) -> list[Candidate]:
        """Leaves out those that can merely write a built-in kind, as many workloads can."""
        found = self.candidates(obj, finalizer)
        best = max((candidate.certainty for candidate in found), default=0)
        # Permission on the kind does not outweigh having written the finalizer.
        wanted = {best, _SIGNED} if best == _ENTITLED else {best}
        return [candidate for candidate in found if best and candidate.certainty in wanted]

    def _weigh(self, uid: str, grants: list[Grant], obj: Obj, finalizer: str) -> Candidate | None:
        workload = self._snapshot.by_uid[uid]
        explicit = any(grant.explicit for grant in grants)
        signed = any(self.answers_to(workload, manager) for manager in adders(obj, finalizer))
        related = self._is_named_in(workload, grants, finalizer)
        if not (explicit or signed or related):
            return None
        own_kind = explicit and kinds.is_custom(obj.ref.group)
        return Candidate(workload, grants, _SIGNED * signed + _ENTITLED * (own_kind or related))

    def _is_named_in(self, workload: Obj, grants: list[Grant], finalizer: str) -> bool:
        """Whether a finalizer's name points at the workload, or at a group that it serves."""
        words = set(finalizer.partition("/")[0].split(".")[:-1]) - _VAGUE_WORDS
        if any(f"-{word}-" in f"-{workload.ref.name}-" for word in words):
            return True
        return any(
            kinds.is_custom(group) and is_related(finalizer, group)
            for grant in grants
            for rule in self._access.rules(self._snapshot.by_ref[grant.binding])
            for group in rule.get("apiGroups") or ()
        )
