"""Folds the event stream into counts, for the views that show a run in progress."""

import time
from collections import Counter

from teardown.model import words
from teardown.model.causes import Cause
from teardown.model.events import Event, Finished, Gone, Started, Terminating, Waiting
from teardown.model.plan import Plan
from teardown.model.refs import Ref
from teardown.views.outline import Outline, Row


class Progress:
    """Tracks each row's status, time and count of objects gone, from events."""

    def __init__(self, plan: Plan) -> None:
        self.outline = Outline(plan)
        self.began = time.monotonic()
        self.planned = {item.ref for item in plan.items()}
        self.totals = {
            row: sum(len(step.removes) for step in (*row.steps, *row.dependents))
            for row in self.outline.rows
        }
        self.gone: Counter[Row] = Counter()
        self.started: dict[Row, float] = {}
        self.ended: dict[Row, float] = {}
        self.statuses: dict[Row, Counter[str]] = {row: Counter() for row in self.outline.rows}
        self.awaited: dict[Ref, float | None] = {}  # With the end of its grace period, if any.
        self.causes: tuple[Cause, ...] = ()

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self.began

    def update(self, event: Event) -> None:
        row = self.outline.row_of.get(getattr(event, "step", 0))
        match event:
            case Started() if row:
                self.started.setdefault(row, self.elapsed)
            case Terminating():
                self.awaited[event.ref] = event.grace_ends
            case Gone():
                self.awaited.pop(event.ref, None)
                if row and event.ref in self.planned:
                    self.planned.remove(event.ref)
                    self.gone[row] += 1
            case Waiting():
                self.causes = event.causes
            case Finished() if row:
                self.statuses[row][event.status] += 1
                if self.statuses[row].total() == len(row.steps) + len(row.dependents):
                    self.ended[row] = self.elapsed
        if isinstance(event, Finished):
            self.causes = tuple(cause for cause in self.causes if cause.ref in self.awaited)

    def status(self, row: Row) -> str:
        if row not in self.ended:
            return "running" if row in self.started else "waiting"
        return next(s for s in ("failed", "skipped", "unverified", "done") if self.statuses[row][s])

    def took(self, row: Row) -> float | None:
        if row not in self.started:
            return None
        return self.ended.get(row, self.elapsed) - self.started[row]

    def count(self) -> str:
        return f"{self.gone.total():,} of {sum(self.totals.values()):,} gone"

    def awaiting(self) -> str:
        if not self.awaited:
            running = [row.what for row in self.started if row not in self.ended]
            return f"working on {words.some(running, 2)}" if running else "checking the cluster"
        text = f"waiting for {words.describe(list(self.awaited))}"
        left = max((end - time.time() for end in self.awaited.values() if end), default=0)
        return f"{text}, grace period ends in {words.duration(round(left))}" if left >= 1 else text
