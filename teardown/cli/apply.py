"""`teardown apply`."""

import asyncio
import math
import os
import signal
from pathlib import Path

import click

from teardown.cli.audience import Audience
from teardown.cli.invocation import TARGETS, Values, connection_words, read_options, read_targets
from teardown.cli.plan import check_applicable
from teardown.cli.session import Interrupted, Session
from teardown.model import words
from teardown.model.errors import BadInput, Refused
from teardown.model.events import Cause, Event, Notice, Planned, Summary
from teardown.model.plan import Plan
from teardown.model.request import Options
from teardown.run import saved
from teardown.run.planning import Prepared, prepare
from teardown.run.rehearsal import rehearse
from teardown.run.scheduler import Scheduler
from teardown.views.backup import show_backup
from teardown.views.log import remark
from teardown.views.review import review
from teardown.views.summary import show_summary
from teardown.views.text import plain

_TICK = 0.1
_SIGNALS = (signal.SIGINT, signal.SIGTERM)


def run_apply(values: Values) -> int:
    command = _Apply(values)
    return command.audience.main(command.run)


def report_misuse(values: Values, message: str) -> None:
    """Gives reports their summary when the command line itself is wrong."""

    def summary() -> Summary:
        return Summary(outcome="invalid", exit_code=2, causes=(Cause("error", message),))

    Audience("apply", Session(values)).main(summary)


class _Apply:
    def __init__(self, values: Values) -> None:
        self.values = values
        self.session = session = Session(values)
        self.audience = Audience("apply", session)
        self.emit = self.audience.emit
        self.prose = session.diagnostics if self.audience.setting.as_events else session.results

    def run(self) -> Summary:
        values, session = self.values, self.session
        asks = not (values["yes"] or values["dry_run"])
        if asks and (not os.isatty(0) or "-" in values["files"]):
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
        return summary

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
        moved = values["namespace"] not in (None, document.request.namespace)
        if changed or moved or any(values[name] for name in TARGETS if name != "names"):
            raise BadInput(
                "A saved plan already holds its targets, namespace and options. "
                "To change them, plan again."
            )
        return session.wait(saved.resume(session.api, document))

    def _confirmed(self, plan: Plan) -> bool:
        count = words.count(sum(1 for _ in plan.items()), "object")
        question = f"Remove {count} from {plain(plan.cluster.name)}?"
        return click.confirm(question, err=True)

    def _back_up(self, prepared: Prepared, folder: Path) -> None:
        from teardown.run.backup import back_up

        restore = self.session.wait(back_up(prepared, folder))
        show_backup(restore, self.session.diagnostics, connection_words(self.values))

    def _rehearse(self, prepared: Prepared) -> Summary:
        def emit(event: Event) -> None:
            self.session.diagnostics.say(remark(event), "yellow")
            self.emit(event)

        on_server = self.values["dry_run"] == "server"
        causes = self.session.wait(rehearse(prepared, emit)) if on_server else ()
        return Summary(outcome="dry-run", exit_code=1 if causes else 0, causes=causes)

    async def _carry_out(self, prepared: Prepared) -> Summary:
        loop = asyncio.get_running_loop()
        interrupt: asyncio.Future[int] = loop.create_future()

        def on_signal(number: int) -> None:
            if interrupt.done():
                view.close()
                self.audience.cut_short(Interrupted(number))
                os._exit(128 + number)
            interrupt.set_result(number)
            self.emit(
                Notice("Stopping: finishing the writes in flight. A second signal exits at once.")
            )

        with self.audience.progress(prepared.plan) as view:
            for number in _SIGNALS:
                loop.add_signal_handler(number, on_signal, number)
            scheduler = Scheduler(prepared, self.emit, self.values["timeout"] or math.inf)
            running = asyncio.create_task(scheduler.run(interrupt))
            while not (await asyncio.wait([running], timeout=_TICK))[0]:
                view.tick()
            return running.result()
