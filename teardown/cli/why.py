"""`teardown why`."""

from teardown.cli.invocation import Values, connection_words
from teardown.cli.session import Session
from teardown.run.why import why
from teardown.targets.names import split_name
from teardown.views.causes import tree
from teardown.views.jsonl import SCHEMA_VERSION, to_json


def run_why(values: Values) -> int:
    session = Session(values)
    return session.main(lambda: _why(session, values))


def _why(session: Session, values: Values) -> int:
    if values["name"] is not None:
        split_name(values["name"])
    causes = session.wait(why(session.api, values["name"], values["namespace"] or ""))
    results = session.results
    if values["output"] == "json":
        results.write(to_json({"schema": SCHEMA_VERSION, "causes": causes}) + "\n")
    elif causes:
        results.lines(tree(causes, results.width, connection_words(values)))
    else:
        results.say("Nothing is stuck.", "green")
    return 0
