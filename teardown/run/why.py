"""`teardown why`: surveys the cluster for the diagnosis."""

from teardown.cluster.api import Api
from teardown.cluster.survey import Survey
from teardown.diagnose.search import everything_stuck, one_object
from teardown.model.causes import Cause
from teardown.targets.names import resolve


async def why(api: Api, name: str | None, only_namespace: str) -> list[Cause]:
    survey = await Survey.begin(api)
    if name is None:
        return await survey.settle(lambda snapshot: everything_stuck(snapshot, only_namespace))
    ref = resolve(survey.snapshot.catalog, name, api.http.connection.namespace)
    return await survey.settle(lambda snapshot: one_object(snapshot, ref))
