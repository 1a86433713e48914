"""Passes a plan context through every rule. This is the part of planning that reads the cluster."""

from collections import defaultdict
from collections.abc import Iterator
from typing import TypeVar

from teardown.model import words
from teardown.model.actions import Action, Mode, Remove
from teardown.model.refs import Ref
from teardown.planner.context import PlanContext
from teardown.planner.findings import Finding, Note, Task
from teardown.planner.rules import credentials, detaching
from teardown.planner.rules.marks import marks
from teardown.planner.rules.registry import RULES
from teardown.planner.rules.risks.obstacles import missing_permissions
from teardown.planner.rules.risks.unseen import unseen

F = TypeVar("F")


class RuleResults:
    """All that the rules found, and how each object is to be removed."""

    def __init__(self, context: PlanContext) -> None:
        self.context = context
        rules = (*RULES, *context.selection.rules)
        self._findings: list[Finding] = [finding for rule in rules for finding in rule(context)]
        self.modes = {r: context.ownership.mode(e) for r, e in context.reach.entries.items()}
        self.cuts = detaching.cuts(context)
        self.handover = credentials.handover(context)
        self.handed_over = {item.ref for item in self.handover.items} if self.handover else set()
        self.marks: dict[Ref, set[Ref]] = defaultdict(set)
        self._findings += (*self._choose_marks(), *missing_permissions(context, self._actions()))
        self._findings += unseen(context)

    def found(self, kind: type[F]) -> list[F]:
        return [finding for finding in self._findings if isinstance(finding, kind)]

    def _choose_marks(self) -> Iterator[Note]:
        barred = set()
        for root, ref in marks(self.context, {r for r, cut in self.cuts.items() if cut.orphan}):
            if self.context.snapshot.may("patch", ref.gk, ref.namespace):
                self.marks[root].add(ref)
            else:
                barred.add(ref)
        if barred:
            what = words.describe(barred)
            yield Note(f"You may not label {what}, so a rerun would not wait for that.")

    def _actions(self) -> Iterator[Action]:
        context = self.context
        deleted = (
            ref
            for ref, entry in context.reach.entries.items()
            if self.modes[ref] == Mode.DELETE
            and not entry.obj.terminating
            and ref not in self.handed_over
        )
        cut = {ref for cut in self.cuts.values() for ref in cut.dependents}
        yield Remove(items=context.items(deleted), detach=context.items(cut))
        yield from filter(None, [self.handover, *(task.action for task in self.found(Task))])
