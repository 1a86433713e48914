"""Hands a command's events to its views, and sees that a summary always ends them."""

import os
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager

from teardown.cli.invocation import connection_words
from teardown.cli.session import Session
from teardown.model.errors import TeardownError
from teardown.model.events import Event, Summary
from teardown.model.plan import Plan
from teardown.run.summary import Ending, Tally
from teardown.views.registry import open_progress, open_views
from teardown.views.view import ProgressView, Setting, View


class EventDispatcher:
    """Opens the views that the options ask for, and shows each event to all of them."""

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
        self._tally = Tally()

    def main(self, work: Callable[[], int]) -> int:
        """`work` returns what `finish` gives it. If it fails, the summary is made here."""

        def watched() -> int:
            for view in open_views(self.setting):
                self._views.append(view)
            return work()

        try:
            return self._session.main(watched, self.cut_short)
        except Exception as bug:
            # Its message is left to the traceback, since nobody has checked it for secrets.
            self.cut_short(TeardownError(f"A bug in teardown ({type(bug).__name__}); see stderr."))
            raise

    def emit(self, event: Event) -> None:
        self._tally.show(event)
        for view in self._views:
            view.show(event)

    @contextmanager
    def progress(self, plan: Plan) -> Iterator[ProgressView]:
        with closing(open_progress(self.setting, plan)) as view:
            self._views.append(view)
            try:
                yield view
            finally:
                self._views.remove(view)

    def finish(self, ending: Ending) -> Summary:
        summary = self._tally.summary(ending, self._session.requests)
        self.emit(summary)
        self._views.clear()
        return summary

    def cut_short(self, error: TeardownError) -> None:
        self.finish(Ending.of(error))
