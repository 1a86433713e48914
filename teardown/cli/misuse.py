"""What a command still owes its output files when the command line itself is wrong."""

from teardown.cli.dispatcher import EventDispatcher
from teardown.cli.invocation import Values
from teardown.cli.plan import retire_earlier_plan
from teardown.cli.session import Session
from teardown.model.events import Cause, Summary


def report_misuse(command: str, values: Values, message: str) -> None:
    session = Session(values)
    retire_earlier_plan(session)
    summary = Summary(outcome="invalid", exit_code=2, causes=(Cause("error", message),))
    EventDispatcher(command, session).main(lambda: summary)
