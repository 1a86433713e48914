"""`teardown why`."""

from teardown.cli.invocation import Values, connection_words
from teardown.cli.session import Session
from teardown.model.events import Explained
from teardown.run.why import why
from teardown.targets.names import split_name
from teardown.views.causes import tree
from teardown.views.jsonl import event_line


def run_why(values: Values) -> int:
    session = Session(values)
    return session.main(lambda: _why(session, values))


def _why(session: Session, values: Values) -> int:
    if values["name"] is not None:
        split_name(values["name"])
    causes = session.wait(why(session.api, values["name"], values["namespace"] or ""))
    results = session.results
    if values["output"] == "json":
        results.write(event_line(Explained(tuple(causes))))
    elif causes:
        results.lines(tree(causes, results.width, connection_words(values)))
    else:
        results.say("Nothing is stuck.", "green")
    session.check_delivered()
    return 0
