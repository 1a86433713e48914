"""`teardown why`."""

from collections.abc import Callable

from teardown.analysis.rbac import account_of_user
from teardown.cli.invocation import Values, connection_words
from teardown.cli.session import Session
from teardown.cluster.api import Api
from teardown.cluster.survey import Survey
from teardown.diagnose.search import everything_stuck, one_object
from teardown.model import kinds
from teardown.model.causes import Cause
from teardown.model.events import Explained
from teardown.targets.names import resolve, split_name
from teardown.views.causes import tree
from teardown.views.jsonl import event_line


def run_why(values: Values) -> int:
    session = Session(values)
    return session.main(lambda: _why(session, values))


def _why(session: Session, values: Values) -> int:
    if values["name"] is not None:
        split_name(values["name"])
    say = session.diagnostics.say
    causes = session.wait(why(session.api, values["name"], values["namespace"] or "", say))
    results = session.results
    if values["output"] == "json":
        results.write(event_line(Explained(tuple(causes))))
    elif causes:
        results.lines(tree(causes, results.width, connection_words(values)))
    else:
        results.say("Nothing is stuck.", "green")
    session.check_delivered()
    return 0


async def why(
    api: Api, name: str | None, namespace: str, say: Callable[[str], object]
) -> list[Cause]:
    survey = await Survey.begin(api)
    if name is None:
        sees_all = await survey.settle(lambda snapshot: snapshot.may("list", kinds.POD))
        if not (namespace or sees_all):
            account = account_of_user(survey.snapshot.caller.user)
            chosen = api.http.connection.chosen_namespace
            namespace = chosen or (account.namespace if account else "default")
            say(f"You may not search the whole cluster, so this is namespace {namespace} only.")
        return await survey.settle(lambda snapshot: everything_stuck(snapshot, namespace))
    ref = resolve(survey.snapshot.catalog, name, api.http.connection.namespace)
    return await survey.settle(lambda snapshot: one_object(snapshot, ref))
