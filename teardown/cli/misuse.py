"""What a command still owes its output files when the command line itself is wrong."""

from teardown.cli.dispatcher import EventDispatcher
from teardown.cli.invocation import Values
from teardown.cli.plan import retire_earlier_plan
from teardown.cli.session import Session
from teardown.model.errors import BadInput
from teardown.run.summary import Ending


def report_misuse(command: str, values: Values, message: str) -> None:
    session = Session(values)
    retire_earlier_plan(session)
    dispatcher = EventDispatcher(command, session)
    dispatcher.main(lambda: dispatcher.finish(Ending.of(BadInput(message))).exit_code)
