"""Decides what must stay, whatever would otherwise take it."""

from collections import defaultdict
from collections.abc import Callable
from functools import cache

from teardown.analysis.cascade import held_by
from teardown.analysis.graphs import closure
from teardown.analysis.provenance import is_namespace_default
from teardown.model import conventions, kinds
from teardown.model.objects import Obj
from teardown.model.refs import Ref
from teardown.model.request import Options
from teardown.model.snapshot import Snapshot
from teardown.planner.reach.selection import Selection, Source

PROTECTED = "part of the cluster itself"
ORPHANED = "a dependent, and --cascade is orphan"

_SYSTEM_NAMESPACES = {"default", "kube-system", "kube-public", "kube-node-lease"}
_API_SERVER = Ref(*kinds.SERVICE, "default", "kubernetes")


def is_protected(obj: Obj) -> bool:
    ref = obj.ref
    if ref.group == kinds.RBAC_GROUP:
        return obj.labels.get("kubernetes.io/bootstrapping") == "rbac-defaults"
    if ref.gk == kinds.API_SERVICE:
        return "kube-aggregator.kubernetes.io/automanaged" in obj.labels
    if ref.gk == kinds.NAMESPACE:
        return ref.name in _SYSTEM_NAMESPACES
    return ref.gk == kinds.NODE or ref == _API_SERVER


class KeepPolicy:
    def __init__(self, snapshot: Snapshot, selection: Selection, options: Options) -> None:
        self._snapshot = snapshot
        self._selection = selection
        self._options = options
        self._patterns = {(keep.gk, keep.name): keep.text for keep in selection.keep_patterns}
        self._tokens_in: Callable[[str], dict[str, list[Obj]]] = cache(self._index_tokens)

    def tokens(self, account: Obj) -> list[Obj]:
        """The cluster deletes a ServiceAccount's token Secrets along with it."""
        return self._tokens_in(account.ref.namespace).get(account.uid, [])

    def _index_tokens(self, namespace: str) -> dict[str, list[Obj]]:
        index = defaultdict(list)
        for secret in self._snapshot.objects(kinds.SECRET, namespace):
            if uid := secret.annotations.get("kubernetes.io/service-account.uid"):
                index[uid].append(secret)
        return index

    def keep_reason(self, obj: Obj) -> str | None:
        """Why this object stays, leaving aside what it holds and what owns it."""
        ref = obj.ref
        if self._patterns and (
            text := self._patterns.get((ref.gk, ref.name)) or self._patterns.get((ref.gk, ""))
        ):
            return f"--keep {text}"
        if is_protected(obj) or is_namespace_default(ref):
            return PROTECTED
        if reason := self._selection.kept.get(ref) or self._selection.objection(obj):
            return reason
        # Pods and ReplicaSets only inherit their marks.
        inherited = obj.owners and ref.gk in (kinds.POD, kinds.REPLICA_SET)
        if not (self._options.purge or inherited) and (marker := conventions.keep_marker(obj)):
            return f"marked {marker}"
        return ORPHANED if self._options.orphan and self._is_orphaned(obj) else None

    def _is_orphaned(self, obj: Obj) -> bool:
        picks = self._selection.picks
        named_namespace = picks.get(kinds.namespace_ref(obj.ref.namespace)) == Source.NAMED
        if obj.ref in picks or named_namespace:
            return False
        return any(
            self._snapshot.owner_ref(obj, owner) in picks
            or (self._options.instances and kinds.is_custom(owner.group))
            or ((kind := self._snapshot.catalog.get(owner.gk)) and kind.crd in picks)
            for owner in obj.owners
        )

    def is_wanted(self, obj: Obj) -> bool:
        """Whether the object, or something above it that would miss it, is to stay."""
        if self.keep_reason(obj):
            return True
        if not obj.owners:
            return False
        known = self._snapshot.by_uid
        lineage = closure([obj.uid], lambda u: (o.uid for o in known[u].owners if o.uid in known))
        return any(self.keep_reason(known[uid]) not in (None, PROTECTED) for uid in lineage)

    def blocker(self, obj: Obj) -> Obj | None:
        """Something that must stay, and that the cluster would delete along with this object."""
        along = self.tokens(obj) if obj.ref.gk == kinds.ACCOUNT else held_by(self._snapshot, obj)
        held = [o for o in along if self.is_wanted(o) or self.blocker(o)]
        return min(held, key=lambda o: (not self.keep_reason(o), o.ref), default=None)

    def reason(self, obj: Obj) -> str | None:
        if reason := self.keep_reason(obj):
            return reason
        blocker = self.blocker(obj)
        return f"would take {blocker.ref} along" if blocker else None
