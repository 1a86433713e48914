"""Builds a command's summary, and its exit code, from its events."""

import time
from typing import NamedTuple

from teardown.model.causes import Cause, Code
from teardown.model.errors import Outcome, TeardownError
from teardown.model.events import (
    Event,
    Finished,
    Gone,
    Leak,
    Notice,
    Planned,
    Started,
    Stripped,
    Summary,
)
from teardown.model.plan import Plan
from teardown.model.refs import Ref


class Ending(NamedTuple):
    """How a command stopped, which is all that its events do not tell."""

    outcome: Outcome
    causes: tuple[Cause, ...] = ()
    code: int = 0  # An exit code that the outcome alone does not give.

    @classmethod
    def of(cls, error: TeardownError) -> "Ending":
        return cls(error.outcome, (Cause(Code.ERROR, str(error)),), error.exit_code)

    @property
    def exit_code(self) -> int:
        return self.code or int(bool(self.causes) or self.outcome not in ("done", "dry-run"))


class Tally:
    """Sees every event, and can sum up at any moment."""

    def __init__(self) -> None:
        self._plan: Plan | None = None
        self._began: float | None = None
        self._gone: list[Ref] = []
        self._staying: set[Ref] = set()
        self._unverified: set[int] = set()
        self._leaks: list[Leak] = []

    def show(self, event: Event) -> None:
        match event:
            case Planned():
                self._plan = event.plan
            case Started():
                self._began = self._began or time.monotonic()
            case Gone():
                self._gone.append(event.ref)
            case Notice(stays=Ref() as ref):
                self._staying.add(ref)
            case Finished(status="unverified"):
                self._unverified.add(event.step)
            case Stripped():
                self._leaks.append(Leak(event.ref, event.finalizer))

    def summary(self, ending: Ending, requests: int) -> Summary:
        plan, accounted = self._plan, {*self._gone, *self._staying}
        steps = plan.steps if plan and ending.outcome != "dry-run" else ()
        rest = [(s.id, item.ref) for s in steps for item in s.removes if item.ref not in accounted]
        return Summary(
            outcome=ending.outcome,
            exit_code=ending.exit_code,
            seconds=round(time.monotonic() - self._began, 3) if self._began else 0.0,
            removed=len(self._gone),
            left=tuple(ref for step, ref in rest if step not in self._unverified),
            unverified=tuple(ref for step, ref in rest if step in self._unverified),
            stripped=tuple(self._leaks),
            refusals=tuple(plan.refusals) if plan else (),
            causes=ending.causes,
            requests=requests,
        )
