"""Hands a command's events to its views, and sees that a summary always ends them."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager

from teardown.cli.invocation import connection_words
from teardown.cli.session import Interrupted, Session, TimedOut
from teardown.model.errors import BadInput, Refused, TeardownError
from teardown.model.events import Cause, Event, Gone, Leak, Outcome, Planned, Stripped, Summary
from teardown.model.plan import Plan
from teardown.model.refs import Ref
from teardown.views.registry import open_progress, open_views
from teardown.views.view import ProgressView, Setting, View

_OUTCOMES: dict[type[TeardownError], Outcome] = {
    BadInput: "invalid",
    Refused: "refused",
    Interrupted: "interrupted",
    TimedOut: "timeout",
}


class EventDispatcher:
    def __init__(self, command: str, session: Session) -> None:
        values = session.values
        self._session = session
        self.setting = Setting(
            command,
            session.results,
            session.diagnostics,
            tuple(connection_words(values)),
            as_events=command == "apply" and values.get("output") == "json",
            junit=values.get("junit") or "",
            step_summary=os.environ.get("GITHUB_STEP_SUMMARY", ""),
        )
        self._views: list[View] = []
        self._plan: Plan | None = None
        self._began: float | None = None
        self._gone: list[Ref] = []
        self._leaks: list[Leak] = []

    def main(self, work: Callable[[], Summary]) -> int:
        def watched() -> int:
            for view in open_views(self.setting):
                self._views.append(view)
            summary = work()
            self.emit(summary)
            return summary.exit_code

        try:
            return self._session.main(watched, self.cut_short)
        except Exception as bug:
            # Its message is left to the traceback, since nobody has checked it for secrets.
            self.cut_short(TeardownError(f"A bug in teardown ({type(bug).__name__}); see stderr."))
            raise

    def emit(self, event: Event) -> None:
        match event:
            case Planned():
                self._plan = event.plan
            case Gone():
                self._gone.append(event.ref)
            case Stripped():
                self._leaks.append(Leak(event.ref, event.finalizer))
        for view in self._views:
            view.show(event)
        if isinstance(event, Summary):
            self._views.clear()

    @contextmanager
    def progress(self, plan: Plan) -> Iterator[ProgressView]:
        self._began = time.monotonic()
        with closing(open_progress(self.setting, plan)) as view:
            self._views.append(view)
            try:
                yield view
            finally:
                self._views.remove(view)

    def cut_short(self, error: TeardownError) -> None:
        """Sums up a command that did not get to do so itself, from the events so far."""
        known = [outcome for kind, outcome in _OUTCOMES.items() if isinstance(error, kind)]
        plan, began, gone = self._plan, self._began, set(self._gone)
        self.emit(
            Summary(
                outcome=known[0] if known else "failed",
                exit_code=error.exit_code,
                seconds=round(time.monotonic() - began, 3) if began else 0.0,
                removed=len(self._gone),
                left=tuple(i.ref for i in plan.items() if i.ref not in gone) if plan else (),
                stripped=tuple(self._leaks),
                refusals=tuple(plan.refusals) if plan else (),
                causes=(Cause("error", str(error)),),
            )
        )
