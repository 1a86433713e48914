"""Passes a plan context through every rule. This is the part of planning that reads the cluster."""

from collections.abc import Iterable
from typing import TypeVar

from teardown.model.actions import Action
from teardown.planner.context import PlanContext
from teardown.planner.findings import Finding, Task
from teardown.planner.rules import credentials, detaching
from teardown.planner.rules.registry import RULES
from teardown.planner.rules.risks.permissions import missing_permissions

F = TypeVar("F")


class RuleResults:
    def __init__(self, context: PlanContext) -> None:
        self.context = context
        rules = (*RULES, *context.selection.rules)
        self._findings: list[Finding] = [finding for rule in rules for finding in rule(context)]
        self.modes = {
            r: context.ownership.mode(entry) for r, entry in context.reach.entries.items()
        }
        self.cuts = detaching.cuts(context)
        self.handover = credentials.handover(context)
        actions: Iterable[Action | None] = (self.handover, *(t.action for t in self.found(Task)))
        if risk := missing_permissions(context, filter(None, actions)):
            self._findings.append(risk)

    def found(self, kind: type[F]) -> list[F]:
        return [finding for finding in self._findings if isinstance(finding, kind)]
