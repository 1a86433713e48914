"""`teardown plan`."""

from pathlib import Path

from teardown.cli.audience import Audience
from teardown.cli.invocation import Values, read_options, read_targets
from teardown.cli.session import Session
from teardown.model.errors import Refused, TeardownError
from teardown.model.events import Planned, Summary
from teardown.model.plan import Plan, SavedPlan
from teardown.run.planning import prepare
from teardown.run.saved import save
from teardown.views.documents import render
from teardown.views.review import review
from teardown.views.text import command, path_argument

_SOMETHING_TO_REMOVE = 4


def run_plan(values: Values) -> int:
    session = Session(values)
    audience = Audience("plan", session)
    return audience.main(lambda: _plan(session, audience, values))


def _plan(session: Session, audience: Audience, values: Values) -> Summary:
    options, targets = read_options(values), read_targets(values)
    targets = session.in_namespace(targets)
    plan = session.wait(prepare(session.api, targets, options)).plan
    audience.emit(Planned(plan))
    saved = SavedPlan(request=targets, plan=plan)
    if values["output"] == "table":
        session.results.lines(review(plan, session.results.width, verbose=values["verbose"]))
    else:
        session.results.write(render(saved, values["output"]))
    check_applicable(plan)
    session.check_delivered()
    if values["output"] == "table" and not plan.steps:
        session.results.say("Nothing to remove.", "green")
    if values["out"]:
        save(Path(values["out"]), saved)
        words = ["teardown", "apply", path_argument(values["out"]), *audience.setting.connection]
        session.diagnostics.say(f"Saved. Run it with: {command(words)}")
    code = _SOMETHING_TO_REMOVE if values["exit_code"] and plan.steps else 0
    return Summary(outcome="dry-run", exit_code=code)


def check_applicable(plan: Plan) -> None:
    if plan.refusals:
        names = ", ".join(sorted({risk.name for risk in plan.refusals}))
        raise Refused(f"Refused ({names}). Nothing was changed.")
    if plan.unmatched and plan.options.require_match:
        raise TeardownError(f"{plan.unmatched[0]} Stopped, because of --require-match.")
