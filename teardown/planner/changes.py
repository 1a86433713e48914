"""The one judge of change: compares what would go now with what a review showed."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property

from teardown.analysis import cascade, provenance, workloads
from teardown.analysis.graphs import related
from teardown.analysis.provenance import Sign
from teardown.model import kinds
from teardown.model.actions import Run
from teardown.model.conventions import custom_finalizers
from teardown.model.objects import Obj
from teardown.model.plan import Horizon, Plan, Risk
from teardown.model.refs import GroupKind, Ref
from teardown.model.risks import RiskName
from teardown.planner.context import PlanContext
from teardown.planner.reach.leftovers import removed_backend
from teardown.planner.reach.reach import Entry, Why

# For the objects of the plan itself, these only say what the review already shows.
_ABOUT_WHAT_STAYS = {RiskName.IN_USE, RiskName.STRANDED, RiskName.UNSEEN}
_ABOUT_WHAT_STAYS |= {RiskName.FOREIGN_INSTANCES, RiskName.FOREIGN_CONTENTS}


class Consent:
    """What a review showed. `ours` also has the churn that a run has met since."""

    def __init__(self, plan: Plan, horizon: Horizon | None) -> None:
        self._horizon = horizon
        self.reviewed = {item.id for item in plan.items()}
        self.ours = set(self.reviewed)
        self.uids = {uid for _, uid in self.ours if uid}
        self.shown = {ref for ref, _ in self.ours}
        self.withdrawn: set[Ref] = set()  # Dependents that turned out to be someone else's.
        runs = (step.action for step in plan.steps if isinstance(step.action, Run))
        self.hooks = {hook.ref for action in runs for hook in action.hooks}
        self.risks = {risk.name for risk in plan.risks}
        self.at_risk = {(risk.name, chain[-1]) for risk in plan.risks for chain in risk.chains}

    def add(self, obj: Obj) -> None:
        self.ours.add(obj.id)
        self.uids.update(filter(None, [obj.uid]))

    def withdraw(self, obj: Obj) -> None:
        self.reviewed.discard(obj.id)
        self.ours.discard(obj.id)
        self.uids.discard(obj.uid)
        self.shown.discard(obj.ref)
        self.withdrawn.add(obj.ref)

    def is_new(self, obj: Obj) -> bool:
        if self._horizon is None:  # With no time to go by, only its writers can tell.
            is_child = any(o.controller for o in obj.owners) and not provenance.was_installed(obj)
            return is_child or not obj.owners
        return self._horizon.precedes(obj) and obj.ref not in self.withdrawn


class Comparison:
    """Sorts what `now` reaches, and the review lacks, into `churn` and `unreviewed`.

    `reviewed` knows the plan's controllers, which may have gone by now.
    """

    def __init__(self, now: PlanContext, consent: Consent, reviewed: PlanContext) -> None:
        self._now, self._consent, self._reviewed = now, consent, reviewed
        self.churn: dict[Ref, Entry] = {}
        self.unreviewed: dict[Ref, str] = {}  # With why no consent covers each.
        for ref, entry in now.reach.entries.items():
            obj = entry.obj
            if obj.id in consent.reviewed or provenance.is_cluster_made(obj):
                continue
            is_leaving = obj.terminating and (obj.owners or entry.why == Why.STOPPING)
            is_ours = obj.id in consent.ours or ref in consent.hooks
            was_unseen = (RiskName.UNSEEN, Ref(*ref.gk, "", "*")) in consent.at_risk
            if is_leaving or is_ours or was_unseen or self._is_churn(obj):
                self.churn[ref] = entry
            elif ref in consent.shown:
                self.unreviewed[ref] = "a namesake of what was reviewed"
            elif not consent.is_new(obj):
                self.unreviewed[ref] = f"{'adopted' if obj.owners else 'changed'} since the review"
            else:
                self.unreviewed[ref] = "appeared after the review"

    def new_risks(self, risks: Iterable[Risk]) -> Iterator[tuple[Risk, list[Ref]]]:
        """Each risk that reaches further than it did, with the objects that it reaches only now."""
        for risk in risks:
            chains = [chain for chain in risk.chains if not self._is_accepted(risk.name, chain)]
            refs = sorted({chain[-1] for chain in chains} - self.unreviewed.keys())
            if refs or not (risk.chains or risk.name in self._consent.risks):
                yield risk, refs

    def _is_accepted(self, name: RiskName, chain: tuple[Ref, ...]) -> bool:
        consent, obj = self._consent, self._now.snapshot.by_ref.get(chain[-1])
        # Consent to what could not be listed may have been given for its holder as a whole.
        ends = chain[-2:] if name == RiskName.UNSEEN else chain[-1:]
        # The review names a Pod by its topmost workload, which may have gone by now.
        if name == RiskName.IN_USE and (was := self._reviewed.snapshot.by_ref.get(chain[-1])):
            ends += (workloads.top(self._reviewed.snapshot, was).ref,)
        if any((name, ref) in consent.at_risk for ref in ends):
            return True
        is_churn = chain[-1] in self.churn or bool(
            obj and (obj.id in consent.ours or self._is_churn(obj))
        )
        return name in _ABOUT_WHAT_STAYS and (is_churn or chain[-1] in consent.shown)

    def _is_churn(self, obj: Obj) -> bool:
        """Newly made by the plan's own objects, and holding no data and no keep marker."""
        snapshot, uids = self._now.snapshot, self._consent.uids
        for each in related(
            [obj], lambda o: (up for up in snapshot.owners(o) if up.uid not in uids)
        ):
            unknown = (o for o in each.owners if o.uid not in uids and not snapshot.owner(o))
            if cascade.holds_data(each.ref) or self._now.reach.keep_policy.keep_reason(each):
                return False
            # A workload holds nothing that its maker would miss. Operators that are built on
            # Helm sign as it does, but only remake what was shown.
            is_persons = provenance.was_installed(each) and not workloads.is_workload(each.ref)
            is_child = each.owners and (not is_persons or self._is_remade(each))
            if not (self._consent.is_new(each) and (is_child or self._is_made_by_plan(each))):
                return False
            if not all([snapshot.owner_is_gone(each, owner) for owner in unknown]):
                return False
        return True

    def _is_remade(self, obj: Obj) -> bool:
        """Whether it replaces a reviewed object, and has a writer in common with it."""
        entry = self._reviewed.reach.entries.get(obj.ref)
        managers = {w.manager for w in entry.obj.writers} if entry and entry.obj is not obj else ()
        return any(writer.manager in managers for writer in obj.writers)

    @cached_property
    def _cleaners(self) -> list[Obj]:
        """The controllers of the plan's finalizers, whose cleanups the run itself sets off."""
        reviewed = self._reviewed
        found = {
            candidate.workload.ref: candidate.workload
            for entry in reviewed.reach.entries.values()
            for name in custom_finalizers(entry.obj)
            for candidate in reviewed.controllers.likeliest(entry.obj, name)
        }
        return list(found.values())

    def _is_made_by_plan(self, obj: Obj) -> bool:
        ref, reviewed = obj.ref, self._reviewed
        if provenance.was_installed(obj):
            return False
        signs = set(reviewed.provenance.makers(obj).values())
        if ref in reviewed.selection.picks:  # Anyone may put back a Secret that a Pod mounts.
            signs.discard(Sign.ASKS_FOR_IT)
        is_remade = self._is_remade(obj)
        if signs or (is_remade and reviewed.provenance.may_create(ref)):
            return True
        if kinds.namespace_ref(ref.namespace) in self._now.reach:
            # Controllers copy some things into every namespace, for as long as it exists.
            is_bare = ref.gk == kinds.ACCOUNT and ref in reviewed.reach and not obj.writers
            is_cleanup = any(
                reviewed.controllers.is_called(c, w.manager)
                for w in obj.writers
                for c in self._cleaners
            )
            return is_remade or is_bare or is_cleanup or ref.gk == kinds.LEASE
        if ref.gk in kinds.REGISTRATIONS:
            return bool(removed_backend(reviewed.reach, obj))
        # The cluster makes an aggregated role again if a member goes at the same moment.
        return ref.gk == kinds.CLUSTER_ROLE and is_remade and not provenance.authors(obj)


def grouped(reasons: Mapping[Ref, str]) -> dict[tuple[str, GroupKind], list[Ref]]:
    groups = defaultdict(list)
    for ref, reason in sorted(reasons.items()):
        groups[reason, ref.gk].append(ref)
    return groups
