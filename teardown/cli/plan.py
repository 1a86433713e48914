"""`teardown plan`."""

import os
from pathlib import Path

from teardown.cli.dispatcher import EventDispatcher
from teardown.cli.invocation import Values, read_options, read_targets
from teardown.cli.session import Session
from teardown.model.errors import BadInput, Refused, TeardownError
from teardown.model.events import Planned
from teardown.model.plan import Plan
from teardown.run.judge import Judge
from teardown.run.saved import is_plan, save, set_aside
from teardown.run.summary import Ending
from teardown.views.documents import render
from teardown.views.review import review
from teardown.views.text import command, path_argument

_SOMETHING_TO_REMOVE = 4


def run_plan(values: Values) -> int:
    session = Session(values)
    dispatcher = EventDispatcher("plan", session)
    code = 1
    try:
        code = dispatcher.main(lambda: _plan(session, dispatcher, values))
    finally:
        if code not in (0, _SOMETHING_TO_REMOVE):
            retire_earlier_plan(session)
    return code


def retire_earlier_plan(session: Session) -> None:
    """The `apply` that follows a failed `plan --out` must not run an older plan."""
    out = session.values.get("out")
    if not (out and is_plan(Path(out))):
        return
    try:
        fate = f"The earlier plan is now {set_aside(Path(out))}."
    except OSError as error:
        fate = f"{out} still holds an earlier plan, which cannot be moved: {error.strerror}."
    session.diagnostics.say(f"Nothing was saved. {fate}", "yellow")


def _plan(session: Session, dispatcher: EventDispatcher, values: Values) -> int:
    out = values["out"]
    if out and os.path.isfile(out) and Path(out).stat().st_size and not is_plan(Path(out)):  # noqa: PTH113
        raise BadInput(f"--out would overwrite {out}, which is not a saved plan.")
    options, targets = read_options(values), read_targets(values)
    targets = session.in_namespace(targets)
    saved = session.wait(Judge.plan_for(session.api, targets, options)).saved
    plan = saved.plan
    dispatcher.emit(Planned(plan))
    if values["output"] == "table":
        session.results.lines(review(plan, session.results.width, verbose=values["verbose"]))
    else:
        session.results.write(render(saved, values["output"]))
    check_applicable(plan)
    session.check_delivered()
    if values["output"] == "table" and not plan.steps:
        session.results.say("Nothing to remove.", "green")
    if out:
        save(Path(out), saved)
        words = ["teardown", "apply", path_argument(out), *dispatcher.setting.connection]
        session.diagnostics.say(f"Saved. Run it with: {command(words)}")
    code = _SOMETHING_TO_REMOVE if values["exit_code"] and plan.steps else 0
    return dispatcher.finish(Ending("dry-run", code=code)).exit_code


def check_applicable(plan: Plan) -> None:
    if plan.refusals:
        names = ", ".join(sorted({risk.name for risk in plan.refusals}))
        raise Refused(f"Refused ({names}). Nothing was changed.")
    if plan.unmatched and plan.options.require_match:
        raise TeardownError(f"{plan.unmatched[0]} Stopped, because of --require-match.")


def report_misuse(command: str, values: Values, message: str) -> None:
    """What a command still owes its output files when the command line itself is wrong."""
    session = Session(values)
    retire_earlier_plan(session)
    dispatcher = EventDispatcher(command, session)
    dispatcher.main(lambda: dispatcher.finish(Ending.of(BadInput(message))).exit_code)
