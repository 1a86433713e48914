"""Builds the tree from a stuck object down to its root causes."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from teardown.analysis import cascade, workloads
from teardown.analysis.cascade import held_by
from teardown.analysis.liveness import Liveness
from teardown.analysis.provenance import is_cluster_made
from teardown.diagnose import admission, commands
from teardown.diagnose.finalizers import explain_finalizer, explain_pod, warnings_about
from teardown.model import kinds, words
from teardown.model.causes import Cause, Code
from teardown.model.conventions import CRD_CLEANUP, DRIVER_FINALIZERS, is_built_in_finalizer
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


def _rebuilt(snapshot: Snapshot, owner: Obj) -> Iterator[Cause]:
    """A controller that ignores the owner's deletion keeps a foreground delete from ending."""
    dependents = by_ref(snapshot.dependents(owner))
    if fresh := [obj for obj in dependents if owner.deletion and obj.created > owner.deletion]:
        writers = words.some(writer.manager for obj in fresh for writer in obj.writers)
        yield Cause(
            Code.REBUILT,
            f"its dependents are being rebuilt, written by {writers or 'an unnamed client'}",
            evidence=(f"made after the deletion began: {words.describe([o.ref for o in fresh])}",),
            fix=commands.kubectl(snapshot, "delete", owner.ref, "--cascade=background"),
            warning="The owner then goes first, and its dependents after it.",
        )


def _unreclaimed(snapshot: Snapshot, volume: Obj) -> Cause:
    has_failed = volume.field("status", "phase") == "Failed"
    outcome = "reclaiming it has failed" if has_failed else "no driver has reclaimed it yet"
    said = filter(None, [volume.field("status", "message"), *warnings_about(snapshot, volume)])
    return Cause(
        Code.UNRECLAIMED,
        f"its claim has gone, and {outcome}",
        evidence=tuple(said),
        fix=commands.apply(snapshot, volume.ref),
        warning="That removes only the object. Any disk behind it stays.",
        outside=has_failed,
    )


class Diagnosis:
    """Explains objects, each with a tree of what holds it. `probe` allows dry-run writes."""

    def __init__(self, snapshot: Snapshot, *, probe: bool = False) -> None:
        self._snapshot = snapshot
        self._liveness = Liveness(snapshot)
        self._probe = probe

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
        causes = list(admission.webhooks_in_the_way(snapshot, obj, probe=self._probe))
        blocked = bool(causes) and all(cause.outside for cause in causes)
        if obj.deletion is None:
            if obj.ref.gk == kinds.VOLUME and obj.field("status", "phase") in (
                "Released",
                "Failed",
            ):
                causes.append(_unreclaimed(snapshot, obj))
                blocked = all(cause.outside for cause in causes)
            if not above:
                causes += self._finalizers(obj, above, custom_only=True)
            return Cause(
                Code.PRESENT,
                f"{obj.ref} is not being deleted",
                obj.ref,
                outside=blocked,
                causes=tuple(causes),
            )

        held = list(self._holders(obj, (*above, obj.ref))) if len(above) < _DEEPEST else []
        blocked |= bool(held) and all(cause.outside for cause in held)
        age = snapshot.now - obj.deletion
        since = f" for {words.duration(age)}" if age >= 1 and obj.ref.gk != kinds.POD else ""
        summary = f"{obj.ref} has been terminating{since}" if since else f"{obj.ref} is terminating"
        return Cause(Code.TERMINATING, summary, obj.ref, outside=blocked, causes=(*causes, *held))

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
        yield from self._finalizers(obj, above)

    def _namespace(self, namespace: Obj, above: tuple[Ref, ...]) -> list[Cause]:
        snapshot = self._snapshot
        inside = cascade.contents(snapshot, namespace.ref.name)
        contents = [obj for obj in inside if obj.finalizers or not is_cluster_made(obj)]
        causes = [
            *admission.dead_api_services(snapshot),
            *admission.dead_converters(snapshot, contents),
        ]
        converted = {cause.ref for cause in causes}
        kinds_there = list(snapshot.catalog.stored(namespaced=True))
        causes += (
            c for k in kinds_there for c in admission.unlistable(snapshot, k, namespace.ref.name)
        )
        rest = [o for o in contents if snapshot.catalog.kinds[o.ref.gk].crd not in converted]
        causes += self.of_each(rest, above)
        conditions = namespace.each("status", "conditions")
        said = tuple(c.get("message", "") for c in conditions if c.get("status") == "True")
        return causes or [
            Cause(
                Code.NAMESPACE_CONTROLLER,
                "waiting for the namespace controller's next pass",
                evidence=said,
            )
        ]

    def _finalizers(
        self, obj: Obj, above: tuple[Ref, ...], *, custom_only: bool = False
    ) -> Iterator[Cause]:
        for name in obj.finalizers:
            if not is_built_in_finalizer(name):
                yield explain_finalizer(self._liveness, obj, name)
            elif not custom_only:
                yield self._built_in(obj, name, above)

    def _built_in(self, obj: Obj, name: str, above: tuple[Ref, ...]) -> Cause:
        snapshot = self._snapshot
        code, text = Code.BUILT_IN, "Kubernetes has not finished with it"
        causes: list[Cause] = []
        if name == CRD_CLEANUP:
            code, text = Code.INSTANCES, "its instances must go first"
            kind = snapshot.catalog.defined_by(obj.ref)
            causes += admission.unlistable(snapshot, kind, EVERYWHERE) if kind else ()
            causes += self.of_each(held_by(snapshot, obj), above)
            if not causes:
                code, text = Code.BUILT_IN, "it has no instances, and the server has yet to notice"
        elif name == "foregroundDeletion":
            code, text = Code.DEPENDENTS, "its dependents must go first"
            for kind in snapshot.catalog.stored():
                snapshot.objects(Check.HINT, kind.gk, obj.ref.namespace)
            causes += _rebuilt(snapshot, obj)
            causes += self.of_each(snapshot.dependents(obj), above)
        elif name == "orphan":
            text = "the collector is releasing its dependents; it learns of a new kind within 30 s"
        elif name == "kubernetes.io/pvc-protection":
            code, text = Code.CLAIM_IN_USE, "a Pod still names the claim"
            pods = snapshot.objects(Check.HINT, kinds.POD, obj.ref.namespace, bodies=True)
            causes += self._users(
                [p for p in pods if workloads.Use(obj.ref) in workloads.uses(p)], above
            )
        elif name == "kubernetes.io/pv-protection" and (claim := obj.field("spec", "claimRef")):
            code, text = Code.VOLUME_IN_USE, "it is still bound"
            user = snapshot.get(Check.HINT, Ref(*kinds.CLAIM, claim["namespace"], claim["name"]))
            causes += self._users([user] if user else [], above)
        elif name in DRIVER_FINALIZERS:
            text = "its storage or cloud driver has not finished"
        evidence = () if causes else tuple(warnings_about(snapshot, obj))
        blocked = bool(causes) and all(cause.outside for cause in causes)
        return Cause(
            code,
            f"finalizer {name}: {text}",
            evidence=evidence,
            outside=blocked,
            causes=tuple(causes),
        )

    def _users(self, users: list[Obj], above: tuple[Ref, ...]) -> list[Cause]:
        snapshot = self._snapshot
        for user in users:
            snapshot.bodies(Check.HINT, kinds.WORKLOADS, user.ref.namespace)
        staying = {workloads.top(snapshot, u).ref for u in users if not u.terminating}
        return self.of_each([user for user in users if user.terminating], above) + [
            Cause(Code.IN_USE, f"{ref} uses it", ref, fix=commands.apply(snapshot, ref))
            for ref in sorted(staying)
        ]
