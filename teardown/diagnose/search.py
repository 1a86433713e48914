"""Finds what `teardown why` is asked about."""

from collections import defaultdict

from teardown.analysis.cascade import held_by
from teardown.diagnose import apis
from teardown.diagnose.tree import Diagnosis
from teardown.model import kinds
from teardown.model.causes import Cause, Code
from teardown.model.objects import Obj
from teardown.model.refs import Ref
from teardown.model.snapshot import Check, Failed, Lookup, Snapshot


def one_object(snapshot: Snapshot, ref: Ref) -> list[Cause]:
    diagnosis = Diagnosis(snapshot)
    if obj := snapshot.get(Check.HINT, ref):
        return [diagnosis.of(obj)]
    if isinstance(failure := snapshot.lookup(ref), Failed) and failure.dead_converter:
        crd = snapshot.catalog.kinds[ref.gk].crd
        return [apis.dead_converter(snapshot, crd, failure.message)]
    snapshot.require(ref)
    gone = ref.gk == kinds.NAMESPACE and not snapshot.wanted
    if gone and (contents := held_by(snapshot, Obj(ref, ""))):
        return [diagnosis.left_behind(ref.name, contents)]
    return [Cause(Code.ABSENT, f"{ref} does not exist", ref)]


def everything_stuck(snapshot: Snapshot, namespace: str) -> list[Cause]:
    """Each stuck object appears once: under its namespace or CRD, if that is stuck too."""
    diagnosis = Diagnosis(snapshot)
    searched = list(snapshot.catalog.stored(namespaced=True if namespace else None))
    objects = [obj for kind in searched for obj in snapshot.objects(Check.HINT, kind.gk, namespace)]
    if namespace and (ns := snapshot.get(Check.HINT, kinds.namespace_ref(namespace))):
        objects.append(ns)
    if snapshot.wanted:
        return []

    homeless: dict[str, list[Obj]] = defaultdict(list)
    for obj in objects:
        if obj.ref.namespace and _is_forced_away(snapshot, obj.ref.namespace):
            homeless[obj.ref.namespace].append(obj)
    stuck = {
        obj.ref: obj for obj in objects if obj.terminating and obj.ref.namespace not in homeless
    }
    tops = [
        obj
        for ref, obj in stuck.items()
        if kinds.namespace_ref(ref.namespace) not in stuck
        and snapshot.catalog.kinds[ref.gk].crd not in stuck
    ]
    holders = [obj for obj in tops if obj.ref.gk in (kinds.NAMESPACE, kinds.CRD)]
    causes = [
        cause for obj in sorted(holders, key=lambda o: o.ref) for cause in diagnosis.of_each([obj])
    ]
    causes += diagnosis.of_each(
        obj for obj in tops if obj.ref.gk not in (kinds.NAMESPACE, kinds.CRD)
    )
    causes += (diagnosis.left_behind(name, homeless[name]) for name in sorted(homeless))

    unseen = [cause for kind in searched for cause in apis.unlistable(snapshot, kind, namespace)]
    if unseen:
        hint = "" if namespace else "; with -n, only that namespace is searched"
        causes.append(
            Cause(
                Code.UNSEEN,
                f"Some kinds were not searched{hint}",
                causes=tuple(unseen[:3]),
                similar=max(len(unseen) - 3, 0),
            )
        )
    return causes


def _is_forced_away(snapshot: Snapshot, namespace: str) -> bool:
    """Asked by name, since a namespace made after its list began would seem to be missing."""
    ref = kinds.namespace_ref(namespace)
    return ref not in snapshot.by_ref and not snapshot.ask(Lookup(ref))
