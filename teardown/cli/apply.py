"""`teardown apply`."""

import asyncio
import math
import os
import signal
import time
from collections.abc import Awaitable
from pathlib import Path
from typing import TypeVar

import click

from teardown.cli.dispatcher import EventDispatcher
from teardown.cli.invocation import TARGETS, Values, connection_words, read_options, read_targets
from teardown.cli.plan import check_applicable
from teardown.cli.session import Session
from teardown.model import words
from teardown.model.errors import BadInput, Interrupted, Refused, TimedOut
from teardown.model.events import Event, Notice, Planned
from teardown.model.plan import Plan, SavedPlan
from teardown.model.request import Options
from teardown.run import saved
from teardown.run.dry_run import dry_run_on_server
from teardown.run.judge import Judge
from teardown.run.scheduler import Scheduler
from teardown.run.summary import Ending
from teardown.views.log import remark
from teardown.views.review import review
from teardown.views.summary import show_backup, show_summary
from teardown.views.text import plain

T = TypeVar("T")

_TICK = 0.1
_SIGNALS = (signal.SIGINT, signal.SIGTERM)


def run_apply(values: Values) -> int:
    command = _Apply(values)
    code = command.dispatcher.main(command.run)
    # The exit code tells of the cluster, so this only warns.
    if lost := command.session.lost_output:
        command.session.diagnostics.say(lost, "yellow")
    return code


class _Apply:
    """Plans, shows the review, asks, and runs."""

    def __init__(self, values: Values) -> None:
        self.values = values
        self.session = session = Session(values)
        self.dispatcher = EventDispatcher("apply", session)
        self.emit = self.dispatcher.emit
        self.prose = session.diagnostics if self.dispatcher.setting.as_events else session.results
        self._time_left: float = values["timeout"] or math.inf

    def run(self) -> int:
        values, session = self.values, self.session
        asks = not (values["yes"] or values["dry_run"])
        if asks and (not os.isatty(0) or "-" in values["files"]):
            raise BadInput("There is no terminal to ask on. Add --yes, or use --dry-run.")
        judge = self._prepare()
        self._review(judge.plan)
        if asks and judge.plan.steps:
            judge = self._confirmed(judge)
        if values["dry_run"]:
            ending = self._dry_run(judge)
        else:
            if values["backup"] and judge.plan.steps:
                self._back_up(judge, Path(values["backup"]))
            ending = session.wait(self._carry_out(judge))
        summary = self.dispatcher.finish(ending)
        show_summary(summary, self.prose, session.diagnostics, connection_words(values))
        return summary.exit_code

    def _review(self, plan: Plan) -> None:
        self.emit(Planned(plan))
        self.prose.lines([*review(plan, self.prose.width, verbose=self.values["verbose"]), []])
        check_applicable(plan)

    def _plan_again(self, earlier: SavedPlan) -> Judge:
        planning = Judge.plan_for(self.session.api, earlier.request, earlier.plan.options, earlier)
        return self._in_time("planning", planning)

    def _prepare(self) -> Judge:
        values, session = self.values, self.session
        options, names = read_options(values), values["names"]
        if len(names) != 1 or not Path(names[0]).is_file():
            targets = session.in_namespace(read_targets(values))
            return self._in_time("planning", Judge.plan_for(session.api, targets, options))
        document = saved.load(Path(names[0]))
        changed = [
            name
            for name in options.__struct_fields__
            if getattr(options, name)
            not in (getattr(Options(), name), getattr(document.plan.options, name))
        ]
        moved = values["namespace"] not in (None, document.request.namespace)
        if changed or moved or any(values[name] for name in TARGETS if name != "names"):
            raise BadInput(
                "A saved plan already holds its targets, namespace and options. "
                "To change them, plan again."
            )
        return self._plan_again(document)

    def _in_time(self, doing: str, job: Awaitable[T]) -> T:
        """Every stage draws on the one --timeout. The prompt does not."""
        began = time.monotonic()
        try:
            return self.session.wait(asyncio.wait_for(job, self._time_left))
        except TimeoutError:
            trouble = self.session.api.http.retries.trouble
            advice = f"The last error: {trouble}" if trouble else "Raise --timeout."
            raise TimedOut(f"Timed out while {doing}. Nothing was changed. {advice}") from None
        finally:
            self._time_left -= time.monotonic() - began

    def _confirmed(self, judge: Judge) -> Judge:
        """The prompt may have been open for hours, so what runs is a new plan that fits the old."""
        count = words.count(sum(1 for _ in judge.plan.items()), "object")
        if not click.confirm(f"Remove {count} from {plain(judge.plan.cluster.name)}?", err=True):
            raise Refused("Not confirmed. Nothing was changed.")
        fresh = self._plan_again(judge.saved)
        if fresh.plan.refusals:
            self._review(fresh.plan)
        elif fresh.plan != judge.plan:
            self.emit(Planned(fresh.plan))
        return fresh

    def _back_up(self, judge: Judge, folder: Path) -> None:
        from teardown.run.backup import back_up

        restore = self._in_time("backing up", back_up(judge, folder))
        show_backup(restore, self.session.diagnostics, connection_words(self.values))

    def _dry_run(self, judge: Judge) -> Ending:
        def emit(event: Event) -> None:
            self.session.diagnostics.say(remark(event), "yellow")
            self.emit(event)

        on_server = self.values["dry_run"] == "server"
        causes = self._in_time("checking", dry_run_on_server(judge, emit)) if on_server else ()
        return Ending("dry-run", causes)

    async def _carry_out(self, judge: Judge) -> Ending:
        loop = asyncio.get_running_loop()
        interrupt: asyncio.Future[int] = loop.create_future()

        def on_signal(number: int) -> None:
            if interrupt.done():
                view.close()
                self.dispatcher.cut_short(Interrupted(number))
                os._exit(128 + number)
            interrupt.set_result(number)
            self.emit(
                Notice("Stopping: finishing the writes in flight. A second signal exits at once.")
            )

        with self.dispatcher.progress(judge.plan) as view:
            for number in _SIGNALS:
                loop.add_signal_handler(number, on_signal, number)
            scheduler = Scheduler(judge, self.emit, self._time_left)
            running = asyncio.create_task(scheduler.run(interrupt))
            while not (await asyncio.wait([running], timeout=_TICK))[0]:
                view.tick()
            return running.result()
