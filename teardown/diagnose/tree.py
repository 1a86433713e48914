"""Builds the tree from a stuck object down to its root causes."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from teardown.analysis import cascade, workloads
from teardown.analysis.cascade import held_by
from teardown.analysis.liveness import Liveness
from teardown.analysis.provenance import is_platform_made
from teardown.diagnose import apis, built_in, commands, refusals
from teardown.diagnose.finalizers import explain_finalizer
from teardown.diagnose.pods import explain_pod
from teardown.model import kinds, words
from teardown.model.causes import Cause, Code
from teardown.model.conventions import (
    CRD_CLEANUP,
    custom_finalizers,
    is_built_in_finalizer,
)
from teardown.model.objects import Obj, by_ref
from teardown.model.refs import Ref
from teardown.model.snapshot import EVERYWHERE, Check, Snapshot

_MOST_GROUPS = 12
_DEEPEST = 8


def alike(objects: Iterable[Obj]) -> list[list[Obj]]:
    """Groups of objects that are probably held the same way, terminating ones first."""
    groups: dict[tuple[object, ...], list[Obj]] = defaultdict(list)
    for obj in by_ref(objects):
        node = obj.field("spec", "nodeName") if obj.ref.gk == kinds.POD else None
        groups[obj.ref.gk, obj.finalizers, obj.terminating, node].append(obj)
    return sorted(
        groups.values(), key=lambda group: (not group[0].terminating, not group[0].finalizers)
    )


def _all_outside(causes: list[Cause]) -> bool:
    return bool(causes) and all(cause.outside for cause in causes)


class Diagnosis:
    """Explains objects, each with a tree of what holds it. Its writes are dry runs."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        self._liveness = Liveness(snapshot)

    def of_each(self, objects: Iterable[Obj], above: tuple[Ref, ...] = ()) -> list[Cause]:
        groups = alike(obj for obj in objects if obj.ref not in above)
        causes = [
            replace(self.of(obj, above), similar=len(group) - 1)
            for group in groups[:_MOST_GROUPS]
            if (obj := self._snapshot.get(Check.HINT, group[0].ref)) and obj.uid == group[0].uid
        ]
        if rest := [obj.ref for group in groups[_MOST_GROUPS:] for obj in group]:
            causes.append(Cause(Code.MORE, f"and {words.describe(rest)}"))
        return causes

    def of(self, obj: Obj, above: tuple[Ref, ...] = ()) -> Cause:
        snapshot = self._snapshot
        if obj.ref.namespace and snapshot.is_absent(kinds.namespace_ref(obj.ref.namespace)):
            return self.left_behind(obj.ref.namespace, [obj])
        if obj.deletion is None:
            return self._present(obj, above)
        held = list(self._holders(obj, (*above, obj.ref))) if len(above) < _DEEPEST else []
        held = list(dict.fromkeys(held))  # One dead webhook stops every finalizer.
        is_refused = any(cause.outside for cause in held if cause.code == Code.DEAD_WEBHOOK)
        blocked = is_refused or _all_outside(held)
        age = snapshot.now - obj.deletion
        since = f" for {words.duration(age)}" if age >= 1 and obj.ref.gk != kinds.POD else ""
        summary = f"{obj.ref} has been terminating{since}" if since else f"{obj.ref} is terminating"
        return Cause(Code.TERMINATING, summary, obj.ref, outside=blocked, causes=tuple(held))

    def _present(self, obj: Obj, above: tuple[Ref, ...]) -> Cause:
        """One below a stuck object is for the cluster to delete."""
        snapshot, account = self._snapshot, ""
        if above or obj.owners:
            is_content = bool(above) and above[-1].gk == kinds.NAMESPACE
            account = built_in.NAMESPACE_CONTROLLER if is_content else built_in.COLLECTOR
        is_garbage = bool(obj.owners) and all(snapshot.owner_is_gone(obj, o) for o in obj.owners)
        user = built_in.user_of(account) if above or is_garbage else ""
        causes = refusals.of_write(snapshot, obj, "", user)
        if obj.ref.gk == kinds.VOLUME and obj.field("status", "phase") in ("Released", "Failed"):
            causes.append(built_in.unreclaimed(self._liveness, obj))
        blocked = _all_outside(causes)
        if not above:
            for name in custom_finalizers(obj):
                causes += explain_finalizer(self._liveness, obj, name)
        return Cause(
            Code.PRESENT,
            f"{obj.ref} is not being deleted",
            obj.ref,
            fix=commands.apply(snapshot, obj.ref) if above and not causes else (),
            outside=blocked,
            causes=tuple(causes),
        )

    def left_behind(self, namespace: str, objects: list[Obj]) -> Cause:
        refs = [obj.ref for obj in objects]
        return Cause(
            Code.FORCED_NAMESPACE,
            f"Namespace {namespace} was forced away, and left {words.describe(refs)} behind",
            kinds.namespace_ref(namespace),
            ("they return when the name is used again, and cannot be updated until then",),
            ("kubectl", "create", "namespace", namespace),
            then=("teardown", "apply", f"ns/{namespace}", "--strip-finalizers"),
            outside=True,
        )

    def _holders(self, obj: Obj, above: tuple[Ref, ...]) -> Iterator[Cause]:
        if obj.ref.gk == kinds.NAMESPACE:
            yield from self._namespace(obj, above)
        elif obj.ref.gk == kinds.POD:
            yield from explain_pod(self._snapshot, obj)
        for name in obj.finalizers:
            if is_built_in_finalizer(name):
                yield self._built_in(obj, name, above)
            else:
                yield from explain_finalizer(self._liveness, obj, name)

    def _namespace(self, namespace: Obj, above: tuple[Ref, ...]) -> list[Cause]:
        snapshot = self._snapshot
        inside = cascade.contents(snapshot, namespace.ref.name)
        contents = [obj for obj in inside if obj.finalizers or not is_platform_made(snapshot, obj)]
        causes = [
            *apis.dead_api_services(snapshot),
            *apis.dead_converters(snapshot, contents),
        ]
        converted = {cause.ref for cause in causes}
        kinds_there = list(snapshot.catalog.stored(namespaced=True))
        causes += (c for k in kinds_there for c in apis.unlistable(snapshot, k, namespace.ref.name))
        rest = [o for o in contents if snapshot.catalog.kinds[o.ref.gk].crd not in converted]
        causes += self.of_each(rest, above)
        return causes or list(built_in.of_namespace(snapshot, namespace))

    def _built_in(self, obj: Obj, name: str, above: tuple[Ref, ...]) -> Cause:
        code, text, causes = self._awaited(obj, name, above)
        if not causes:
            return built_in.unfinished(self._snapshot, obj, name)
        summary = f"finalizer {name}: {text}"
        return Cause(code, summary, outside=_all_outside(causes), causes=tuple(causes))

    def _awaited(
        self, obj: Obj, name: str, above: tuple[Ref, ...]
    ) -> tuple[Code, str, list[Cause]]:
        """What one of Kubernetes' own finalizers is there to wait for."""
        snapshot = self._snapshot
        if name == CRD_CLEANUP:
            kind = snapshot.catalog.defined_by(obj.ref)
            causes = list(apis.unlistable(snapshot, kind, EVERYWHERE) if kind else ())
            causes += self.of_each(held_by(snapshot, obj), above)
            return Code.INSTANCES, "its instances must go first", causes
        if name in ("foregroundDeletion", "orphan"):
            for kind in snapshot.catalog.stored():
                snapshot.objects(Check.HINT, kind.gk, obj.ref.namespace)
            dependents, collector = snapshot.dependents(obj), built_in.user_of(built_in.COLLECTOR)
            if name == "orphan":
                samples = (group[0] for group in alike(dependents)[:_MOST_GROUPS])
                causes = [
                    c for d in samples for c in refusals.of_write(snapshot, d, obj.uid, collector)
                ]
                return Code.BLOCKED, "the collector cannot release its dependents", causes
            causes = [*built_in.rebuilt(snapshot, obj), *built_in.owner_cycle(snapshot, obj, above)]
            causes += self.of_each(dependents, above)
            return Code.DEPENDENTS, "its dependents must go first", causes
        if obj.ref.gk in (kinds.CLAIM, kinds.RESOURCE_CLAIM) and name.endswith("-protection"):
            pods = snapshot.objects(Check.HINT, kinds.POD, obj.ref.namespace, bodies=True)
            placed = (pod for pod in pods if pod.field("spec", "nodeName"))
            users = [pod for pod in placed if workloads.Use(obj.ref) in workloads.uses(pod)]
            return Code.CLAIM_IN_USE, "a Pod still names the claim", self._users(users, above)
        claim = obj.field("spec", "claimRef") if name == "kubernetes.io/pv-protection" else None
        ref = Ref(*kinds.CLAIM, claim["namespace"], claim["name"]) if claim else None
        user = snapshot.get(Check.HINT, ref) if ref else None
        return Code.VOLUME_IN_USE, "it is still bound", self._users([user] if user else [], above)

    def _users(self, users: list[Obj], above: tuple[Ref, ...]) -> list[Cause]:
        snapshot = self._snapshot
        for user in users:
            snapshot.bodies(Check.HINT, kinds.WORKLOADS, user.ref.namespace)
        staying = {workloads.top(snapshot, u).ref for u in users if not u.terminating}
        return self.of_each([user for user in users if user.terminating], above) + [
            Cause(
                Code.IN_USE, f"{ref} uses it", ref, fix=commands.apply(snapshot, ref), outside=True
            )
            for ref in sorted(staying)
        ]
