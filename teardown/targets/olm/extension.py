"""OLM v1. A ClusterExtension owns all that it installed, its CRDs included."""

from collections.abc import Iterator

from teardown.model import kinds
from teardown.model.refs import Ref
from teardown.model.request import Options
from teardown.model.snapshot import Check, Snapshot
from teardown.planner.context import PlanContext, Selection, Target
from teardown.planner.findings import Finding, Need
from teardown.planner.reach.picks import Source
from teardown.targets.olm import marks

# The collector would take these while the operator's Pods are still shutting down.
_POD_PARTS = (kinds.ACCOUNT, kinds.SECRET, kinds.CONFIG_MAP, *kinds.ROLES, *kinds.BINDINGS)


class Extension:
    """A ClusterExtension and what it installed. False if nothing of it is left."""

    def __init__(self, name: str, snapshot: Snapshot) -> None:
        self.ref = Ref(*marks.EXTENSION, "", name)
        self._live = snapshot.require(self.ref)
        served = snapshot.catalog.get(marks.EXTENSION)
        gks = [kind.gk for kind in snapshot.catalog.stored()] if served else []
        objects = [obj for gk in gks for obj in snapshot.objects(Check.HINT, gk)]
        labelled = [obj for obj in objects if marks.owning_extension(obj) == self.ref]
        self._owned = [
            obj.ref
            for obj in labelled
            if obj.owners and all(owner.group == marks.V1_GROUP for owner in obj.owners)
        ]
        # OLM gives no owner to what is marked to be kept.
        self._keep_marked = [
            obj.ref for obj in labelled if "helm.sh/resource-policy" in obj.annotations
        ]
        trail = marks.trail(str(self.ref))
        self._cut_loose = [obj.ref for obj in objects if obj.labels.get(marks.TRAIL) == trail]

    def __bool__(self) -> bool:
        return bool(self._live or self._owned or self._cut_loose)

    def add_to(self, selection: Selection, options: Options) -> None:
        # While it exists, what it owns is reached through it, so the review shows that path.
        left = [] if options.orphan else [*self._cut_loose, *([] if self._live else self._owned)]
        selection.add_target(Target(str(self.ref), (self.ref, *left)), Source.MATCHED)
        selection.pick([self.ref], Source.NAMED)
        if not options.orphan:
            selection.pick(self._keep_marked, Source.LISTED)
            selection.detached.update(ref for ref in self._owned if ref.gk in _POD_PARTS)
            selection.rules.append(self._label_first)

    def _label_first(self, context: PlanContext) -> Iterator[Finding]:
        loose = {*self._keep_marked, *context.selection.detached.intersection(self._owned)}
        going = [ref for ref in loose if ref in context.reach]
        for task in marks.lay_trail(context, going, str(self.ref)):
            yield task
            yield Need([task.ref], [self.ref, *going], "after its parts are labelled")
