"""Decides what must stay, whatever would otherwise take it."""

from collections import defaultdict
from collections.abc import Callable
from enum import Enum, auto
from functools import cache
from typing import NamedTuple

from teardown.analysis import cascade, provenance
from teardown.analysis.graphs import related
from teardown.model import conventions, kinds
from teardown.model.objects import Obj
from teardown.model.refs import Ref
from teardown.model.request import Options
from teardown.model.snapshot import Check, Snapshot
from teardown.planner.reach.picks import Picks, Source


class KeptBy(Enum):
    FLAG = auto()
    PROTECTION = auto()
    TARGET = auto()
    MARKER = auto()
    ORPHANING = auto()


class KeepReason(NamedTuple):
    by: KeptBy
    text: str
    ref: Ref  # The object that the text is about, which may be another than the one that stays.


class KeepPolicy:
    """Says why an object stays: for its own sake, or for that of what it would take along."""

    def __init__(self, snapshot: Snapshot, selection: Picks, options: Options) -> None:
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
        for secret in self._snapshot.objects(Check.DEPENDENTS, kinds.SECRET, namespace):
            if uid := secret.annotations.get("kubernetes.io/service-account.uid"):
                index[uid].append(secret)
        return index

    def keep_reason(self, obj: Obj) -> KeepReason | None:
        """Why this object stays, leaving aside what it holds and what owns it."""
        ref = obj.ref
        if self._patterns and (
            text := self._patterns.get((ref.gk, ref.name)) or self._patterns.get((ref.gk, ""))
        ):
            return KeepReason(KeptBy.FLAG, f"--keep {text}", ref)
        if provenance.is_part_of_cluster(obj) or provenance.is_namespace_default(ref):
            return KeepReason(KeptBy.PROTECTION, "part of the cluster itself", ref)
        if text := self._selection.kept.get(ref) or self._selection.objection(obj):
            return KeepReason(KeptBy.TARGET, text, ref)
        # Pods and ReplicaSets only inherit their marks.
        inherited = obj.owners and ref.gk in (kinds.POD, kinds.REPLICA_SET)
        if not (self._options.purge or inherited) and (marker := conventions.keep_marker(obj)):
            return KeepReason(KeptBy.MARKER, f"marked {marker}", ref)
        if self._options.orphan and self._is_orphaned(obj):
            return KeepReason(KeptBy.ORPHANING, "a dependent, and --cascade is orphan", ref)
        return None

    def _is_orphaned(self, obj: Obj) -> bool:
        picks = self._selection.picks
        if obj.ref in picks or picks.get(kinds.namespace_ref(obj.ref.namespace)) == Source.NAMED:
            return False
        return any(
            self._snapshot.owner_ref(obj, owner) in picks
            or (self._options.instances and kinds.is_custom(owner.group))
            or ((kind := self._snapshot.catalog.get(owner.gk)) and kind.crd in picks)
            for owner in obj.owners
        )

    def wanted(self, obj: Obj) -> KeepReason | None:
        """Why the object, or something above it that would miss it, is to stay."""
        if (own := self.keep_reason(obj)) or not obj.owners:
            return own
        reasons = map(self.keep_reason, related([obj], self._snapshot.owners))
        return next((r for r in reasons if r and r.by != KeptBy.PROTECTION), None)

    def _along(self, obj: Obj) -> list[Obj]:
        tokens = self.tokens(obj) if obj.ref.gk == kinds.ACCOUNT else []
        return [*tokens, *cascade.held_by(self._snapshot, obj)]

    def reason(self, obj: Obj) -> KeepReason | None:
        """Also counts whatever the cluster would delete along with the object."""
        if (own := self.keep_reason(obj)) or not (held := self._along(obj)):
            return own
        reasons = (self.wanted(other) for other in related(held, self._along) if other is not obj)
        return min(filter(None, reasons), key=lambda reason: reason.ref, default=None)
