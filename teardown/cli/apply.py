"""`teardown apply`."""

import asyncio
import math
import os
import signal
import sys
from pathlib import Path
from typing import Protocol

import click

from teardown.cli.invocation import TARGETS, Values, connection_words, read_options, read_targets
from teardown.cli.plan import check_applicable
from teardown.cli.session import Interrupted, Session
from teardown.model.errors import BadInput, Refused, TeardownError
from teardown.model.events import Cause, Emit, Event, Notice, Outcome, Planned, Summary
from teardown.model.plan import Plan
from teardown.model.request import Options
from teardown.run import saved
from teardown.run.planning import Prepared, prepare
from teardown.run.rehearsal import rehearse
from teardown.run.scheduler import Scheduler
from teardown.views.backup import show_backup
from teardown.views.jsonl import JsonView
from teardown.views.log import LogView, remark
from teardown.views.review import review
from teardown.views.summary import show_summary

_TICK = 0.1
_SIGNALS = (signal.SIGINT, signal.SIGTERM)


class ProgressView(Protocol):
    def show(self, event: Event) -> None: ...
    def tick(self) -> None: ...
    def close(self) -> None: ...


def run_apply(values: Values) -> int:
    command = _Apply(values)
    return command.session.main(command.run, command.report_error)


class _Apply:
    def __init__(self, values: Values) -> None:
        self.values = values
        self.session = session = Session(values)
        as_json = values["output"] == "json"
        self.prose = session.diagnostics if as_json else session.results
        self.listeners: list[Emit] = [JsonView(session.results).show] if as_json else []

    def emit(self, event: Event) -> None:
        for listener in self.listeners:
            listener(event)

    def report_error(self, error: TeardownError) -> None:
        outcomes: dict[type, Outcome] = {Refused: "refused", Interrupted: "interrupted"}
        outcome = outcomes.get(type(error), "failed")
        self.emit(
            Summary(
                outcome=outcome, exit_code=error.exit_code, causes=(Cause("error", str(error)),)
            )
        )

    def run(self) -> int:
        values, session = self.values, self.session
        asks = not (values["yes"] or values["dry_run"])
        if asks and (not sys.stdin.isatty() or "-" in values["files"]):
            raise BadInput("There is no terminal to ask on. Add --yes, or use --dry-run.")
        prepared = self._prepare()
        plan = prepared.plan
        self.emit(Planned(plan))
        self.prose.lines([*review(plan, self.prose.width, verbose=values["verbose"]), []])
        check_applicable(plan)

        if values["dry_run"]:
            summary = self._rehearse(prepared)
        elif asks and plan.steps and not self._confirmed(plan):
            raise Refused("Not confirmed. Nothing was changed.")
        else:
            if values["backup"] and plan.steps:
                self._back_up(prepared, Path(values["backup"]))
            summary = session.wait(self._carry_out(prepared))
        show_summary(summary, self.prose, session.diagnostics, connection_words(values))
        self.emit(summary)
        return summary.exit_code

    def _prepare(self) -> Prepared:
        values, session = self.values, self.session
        options, names = read_options(values), values["names"]
        if len(names) != 1 or not Path(names[0]).is_file():
            targets = session.in_namespace(read_targets(values))
            return session.wait(prepare(session.api, targets, options))
        document = saved.load(Path(names[0]))
        changed = [
            name
            for name in options.__struct_fields__
            if getattr(options, name)
            not in (getattr(Options(), name), getattr(document.plan.options, name))
        ]
        if changed or any(values[name] for name in TARGETS if name != "names"):
            raise BadInput(
                "A saved plan already holds its targets and options. To change them, plan again."
            )
        return session.wait(saved.resume(session.api, document))

    def _confirmed(self, plan: Plan) -> bool:
        question = f"Remove all this from {click.unstyle(plan.cluster.name)}?"
        return click.confirm(question, err=True)

    def _back_up(self, prepared: Prepared, folder: Path) -> None:
        from teardown.run.backup import back_up

        files = self.session.wait(back_up(prepared, folder))
        show_backup(files, self.session.diagnostics, connection_words(self.values))

    def _rehearse(self, prepared: Prepared) -> Summary:
        def emit(event: Event) -> None:
            self.session.diagnostics.say(remark(event), "yellow")
            self.emit(event)

        on_server = self.values["dry_run"] == "server"
        causes = self.session.wait(rehearse(prepared, emit)) if on_server else ()
        return Summary(outcome="dry-run", exit_code=1 if causes else 0, causes=causes)

    def _progress_view(self, plan: Plan) -> ProgressView:
        output = self.session.diagnostics
        if output.is_terminal and plan.steps and self.values["output"] != "json":
            from teardown.views.live import LiveView

            return LiveView(plan, output)
        return LogView(plan, output)

    async def _carry_out(self, prepared: Prepared) -> Summary:
        loop = asyncio.get_running_loop()
        interrupt: asyncio.Future[int] = loop.create_future()
        view = self._progress_view(prepared.plan)

        def on_signal(number: int) -> None:
            if interrupt.done():
                view.close()
                os._exit(128 + number)
            interrupt.set_result(number)
            view.show(
                Notice("Stopping: finishing the writes in flight. A second signal exits at once.")
            )

        for number in _SIGNALS:
            loop.add_signal_handler(number, on_signal, number)
        self.listeners.append(view.show)
        scheduler = Scheduler(prepared, self.emit, self.values["timeout"] or math.inf)
        running = asyncio.create_task(scheduler.run(interrupt))
        try:
            while not (await asyncio.wait([running], timeout=_TICK))[0]:
                view.tick()
            return running.result()
        finally:
            self.listeners.remove(view.show)
            view.close()
