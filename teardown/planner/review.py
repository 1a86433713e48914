"""The planner's face to the rest of the program: a plan, and the questions to ask about it."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

from teardown.analysis import cascade, provenance
from teardown.diagnose.commands import came_back
from teardown.model import kinds, words
from teardown.model.actions import Handover, Item, Mode, Remove
from teardown.model.causes import Cause, Code
from teardown.model.objects import Obj
from teardown.model.plan import Horizon, Plan, Risk, SavedPlan
from teardown.model.recipe import Recipe
from teardown.model.refs import Ref
from teardown.model.request import Options
from teardown.model.risks import RiskName
from teardown.model.snapshot import Check, Snapshot
from teardown.model.writes import writes
from teardown.planner.changes import Comparison, Consent, grouped
from teardown.planner.context import PlanContext, Rule, Selection
from teardown.planner.graph import invariants
from teardown.planner.graph.assembly import Assembly
from teardown.planner.reach.keep_policy import KeptBy
from teardown.planner.reach.leftovers import removed_backend
from teardown.planner.reach.picks import Source
from teardown.planner.reach.reach import Focus, Why
from teardown.planner.rules.recipes.routes import context_with_recipes
from teardown.planner.rules.registry import RISK_RULES
from teardown.planner.rules.results import RuleResults
from teardown.planner.rules.risks.unseen import unseen

# A survey's lists are not taken at one instant, and timestamps are whole seconds.
_MARGIN = 5


def draw(
    selection: Selection, options: Options, recipes: Sequence[Recipe], snapshot: Snapshot
) -> RuleResults:
    """The reading that a survey settles, to give a `Review`."""
    return RuleResults(context_with_recipes(snapshot, selection, options, recipes))


class Verdict(NamedTuple):
    """What a fresh look at some of a running plan's objects found."""

    objections: list[Cause]
    current: list[Obj]  # The reviewed objects, as they are now.
    strays: list[tuple[Obj, Mode]]  # Churn that nothing will take along, or that has to go first.
    dependents: list[Obj]  # Churn that goes with its owner.


class Review:
    """A checked plan, which can judge a later snapshot by what it showed."""

    def __init__(self, results: RuleResults, seconds: float = 0) -> None:
        """`seconds` is how long the survey took."""
        self._context = context = results.context
        self.snapshot, self.mark = context.snapshot, context.selection.mark
        self.plan = Assembly(results).plan()
        invariants.check(self.plan, context)
        objects = self.snapshot.by_ref.values()
        since = max((obj.created for obj in objects), default=0) - seconds - _MARGIN
        recent = (
            obj.uid for obj in objects if obj.created >= since and obj.ref not in context.reach
        )
        self.horizon = Horizon(since, tuple(sorted(recent)))
        self.consent = Consent(self.plan, self.horizon)

    def changes_since(self, earlier: SavedPlan, snapshot: Snapshot) -> list[Risk]:
        """Refuses whatever this plan does, or leaves, that an earlier review did not show."""
        consent, reach = Consent(earlier.plan, earlier.horizon), self._context.reach
        comparison = Comparison(self._context, consent, self._context)
        known = {*_written(earlier.plan), *consent.shown, *reach.entries}
        reasons = (
            dict.fromkeys(_written(self.plan) - known, "would be changed") | comparison.unreviewed
        )
        for item in (item for item in earlier.plan.items() if item.ref not in reach):
            if (obj := snapshot.get(Check.DEPENDENTS, item.ref)) and obj.id == item.id:
                kept = reach.kept.get(item.ref)
                reasons[item.ref] = f"would stay now: {kept.text}" if kept else "would stay now"
        texts = {
            f"{words.describe(refs)} ({why}).": refs for (why, _), refs in grouped(reasons).items()
        }
        allowed = (risk for risk in self.plan.risks if risk.name in self.plan.options.allow)
        texts |= {risk.summary: refs for risk, refs in comparison.new_risks(allowed)}
        return [
            Risk(
                RiskName.CHANGED, f"Changed since the review: {text} Plan again.", tuple(zip(refs))
            )
            for text, refs in texts.items()
        ]

    def before(self, actions: Collection[Remove | Handover], snapshot: Snapshot) -> Verdict:
        """Judges deletions that are about to be made."""
        uids = {item.ref: item.uid for action in actions for item in action.items}
        gates = {gate for action in actions for gate in action.gates if gate.kind}
        now, comparison = self._compare(
            snapshot, Focus(uids, self.consent.uids, self.consent.shown, self.consent.is_new, gates)
        )
        cut = {item.ref for a in actions if isinstance(a, Remove) for item in a.detach}
        exposed = {ref for refs in now.ownership.cuts().values() for ref in refs} - cut
        reasons = comparison.unreviewed | {
            reason.ref: reason.text
            for ref, reason in now.reach.kept.items()
            if reason.by != KeptBy.ORPHANING
            and (ref in uids or ref in exposed or self.consent.is_new(snapshot.by_ref[ref]))
        }
        stopped, objections = f"Stopped before {words.describe(uids)}", []
        for (why, _), refs in grouped(reasons).items():
            what, code = words.describe(refs), Code.NEWCOMER
            text = f"{stopped}, which would now take {what} along ({why})"
            if refs[0] in uids:
                code, text = Code.CHANGED, f"{what} changed after the review, and is now {why}"
            elif refs[0] in now.reach and not now.reach.entries[refs[0]].via:
                text = f"{stopped}: {what} {why}"
            evidence = tuple(map(str, refs[:5] if refs[1:] else ()))
            objections.append(Cause(code, f"{text}.", evidence=evidence))
        objections += self._risks(now, comparison, RISK_RULES, stopped)
        return self._verdict(now, comparison, objections)

    def after(self, items: Collection[Item], snapshot: Snapshot) -> Verdict:
        """Judges whether objects that were deleted are really gone, and have stayed so."""
        uids = {item.ref: item.uid for item in items}
        now, comparison = self._compare(
            snapshot,
            Focus(uids, self.consent.uids, self.consent.shown, self.consent.is_new, are_gone=True),
        )
        found = (snapshot.by_ref[ref] for ref in (*comparison.unreviewed, *now.reach.kept))
        back = [o for o in found if o.ref in uids and not provenance.is_cluster_made(o)]
        objections = [came_back(snapshot, obj) for obj in back] or [
            Cause(Code.NEWCOMER, f"{words.describe(refs)} ({why}) depended on what has gone.")
            for (why, _), refs in grouped(comparison.unreviewed).items()
        ]
        objections += self._risks(now, comparison, (), "Could not check what is left")
        verdict = self._verdict(now, comparison, objections)
        verdict.strays.extend((obj, Mode.DELETE) for obj in verdict.current if obj.ref in uids)
        return verdict

    def _compare(self, snapshot: Snapshot, focus: Focus) -> tuple[PlanContext, Comparison]:
        now = PlanContext(snapshot, self._context.selection, self._context.options, focus)
        return now, Comparison(now, self.consent, self._context)

    def _risks(
        self, now: PlanContext, comparison: Comparison, rules: Iterable[Rule], lead: str
    ) -> Iterator[Cause]:
        risks = [
            found for rule in (*rules, unseen) for found in rule(now) if isinstance(found, Risk)
        ]
        for risk, refs in comparison.new_risks(risks):
            code = Code.UNSEEN if risk.name == RiskName.UNSEEN else Code.NEWCOMER
            evidence = tuple(f"not in the review: {ref}" for ref in refs[:5])
            yield Cause(code, f"{lead}. {risk.summary}", evidence=evidence)

    def _verdict(
        self, now: PlanContext, comparison: Comparison, objections: list[Cause]
    ) -> Verdict:
        current = [e.obj for e in now.reach.entries.values() if e.obj.id in self.consent.reviewed]
        verdict, snapshot = Verdict(objections, current, [], []), now.snapshot
        for entry in comparison.churn.values():
            obj = entry.obj
            goes_with_crd = snapshot.catalog.kinds[obj.ref.gk].crd in now.selection.crds_first
            if any(
                up.uid in self.consent.uids or up.ref in now.reach for up in snapshot.owners(obj)
            ):
                verdict.dependents.append(obj)
            elif not (goes_with_crd or entry.why in (Why.CONTENT, Why.ALONG)):
                mode = Mode.OWNED if now.reach.is_garbage(obj) else Mode.DELETE
                verdict.strays.append((obj, mode))
        return verdict

    def keep_reason(self, obj: Obj) -> str | None:
        reason = self._context.reach.keep_policy.keep_reason(obj)
        return reason.text if reason else None

    def takes_others_along(self, ref: Ref) -> bool:
        obj = self.snapshot.by_ref[ref]
        is_holder = ref.gk in (kinds.NAMESPACE, kinds.CRD) or cascade.holds_data(ref)
        return is_holder or bool(
            self.snapshot.dependents(obj) or cascade.held_by(self.snapshot, obj)
        )

    def is_own_registration(self, obj: Obj) -> bool:
        """Whether a webhook configuration was reviewed, or is new and calls only what goes."""
        is_late = obj.ref not in self.snapshot.by_ref or self.snapshot.by_ref[obj.ref].id != obj.id
        return obj.id in self.consent.ours or bool(
            is_late and removed_backend(self._context.reach, obj)
        )

    def may_be_replaced_by_hook(self, obj: Obj) -> bool:
        """A chart may declare one of its objects again as a hook. That one is to go anyway."""
        context = self._context
        listed = any(obj.ref in objects for objects in context.selection.pre_delete_hooks.values())
        wanted = self.keep_reason(obj) or obj.ref in context.ownership.cuts()
        return listed and obj.id in self.consent.ours and not wanted

    def may_return(self, ref: Ref) -> bool:
        """Whether a controller outside the plan seems to look after an object."""
        context, obj = self._context, self.snapshot.by_ref[ref]
        if obj.owners:
            gone = self.snapshot.owner_is_gone
            # The collector takes an aggregated role and its members in any order.
            outside = any(not (o.uid in self.consent.uids or gone(obj, o)) for o in obj.owners)
            return outside or bool(obj.field("aggregationRule"))
        # Most accounts have no field to own, so only the manifest shows who installed them.
        if (
            ref.gk == kinds.ACCOUNT
            and context.selection.picks.get(ref) == Source.LISTED
            and not obj.writers
        ):
            return False
        return not (provenance.was_installed(obj) or context.provenance.makers(obj))


def _written(plan: Plan) -> set[Ref]:
    return {write.item.ref for step in plan.steps for write in writes(step.action)}
