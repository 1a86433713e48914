"""Plans, and looks at the cluster again whenever a plan may no longer fit it."""

import asyncio
import math
import time
from collections.abc import Collection
from functools import partial

from msgspec.structs import replace

from teardown.cluster.api import Api
from teardown.cluster.survey import Survey
from teardown.model import kinds
from teardown.model.actions import Handover, Item, Remove
from teardown.model.errors import Refused
from teardown.model.plan import SavedPlan, Step
from teardown.model.request import Options, Targets
from teardown.planner.review import Review, Verdict, draw
from teardown.targets.products import recipes_in_force
from teardown.targets.registry import select

# For this long after planning, a step with nothing before it or below it needs no second look.
_FRESH_SECONDS = 1.0
_LOOKS_AT_ONCE = 2


class Judge:
    """A reviewed plan, and the one way to ask whether its consent still covers a deletion."""

    def __init__(self, survey: Survey, targets: Targets, review: Review) -> None:
        self.survey, self.targets, self.review = survey, targets, review
        self.plan = review.plan
        self.gone: set[str] = set()  # UIDs.
        self._planned_at = time.monotonic()
        self._turns = asyncio.Semaphore(_LOOKS_AT_ONCE)
        self._waiting: list[Remove | Handover] = []
        self._next: asyncio.Task[list[Verdict]] | None = None

    @classmethod
    async def plan_for(
        cls, api: Api, targets: Targets, options: Options, earlier: SavedPlan | None = None
    ) -> "Judge":
        """With an earlier plan, whatever that did not show is a refusal."""
        async with api.http.warming_up():
            survey = await Survey.begin(api)
        here = survey.snapshot.cluster
        if earlier and not (there := earlier.plan.cluster).is_same(here):
            raise Refused(
                f"This plan was made for another cluster ({there.name}, {there.server}), "
                f"not for {here.name} at {here.server}. Choose it with --context, or plan again."
            )
        selection = await select(survey, targets, options, earlier.plan if earlier else None)
        recipes = recipes_in_force(targets, options)
        results = await survey.settle(partial(draw, selection, options, recipes))
        review = Review(results, math.floor(time.time() - survey.snapshot.now))
        judge = cls(survey, targets, review)
        if earlier:
            changes = await survey.settle(partial(review.changes_since, earlier))
            judge.plan = replace(judge.plan, risks=(*judge.plan.risks, *changes))
        return judge

    @property
    def saved(self) -> SavedPlan:
        return SavedPlan(request=self.targets, plan=self.plan, horizon=self.review.horizon)

    def is_fresh_for(self, step: Step) -> bool:
        is_fresh = time.monotonic() - self._planned_at < _FRESH_SECONDS and not step.after
        return is_fresh and not any(self.review.takes_others_along(i.ref) for i in step.removes)

    async def before(self, action: Remove | Handover) -> Verdict:
        """Rests on lists begun after this call. Callers that arrive together share them."""
        place = len(self._waiting)
        self._waiting.append(action)
        self._next = self._next or asyncio.create_task(self._judge_waiting())
        return (await asyncio.shield(self._next))[place]

    async def after(self, items: Collection[Item]) -> Verdict:
        return await self._afresh().settle(partial(self.review.after, items))

    async def _judge_waiting(self) -> list[Verdict]:
        async with self._turns:
            await asyncio.sleep(0.001)  # Steps that one deletion frees do not all wake at once.
            actions, self._waiting, self._next = self._waiting, [], None
            survey, together = self._afresh(), partial(self.review.before, actions)
            await survey.fetch_ahead(together, self.review.snapshot)
            verdict = await survey.settle(together)
            if actions[1:] and (verdict.objections or verdict.strays):
                return [await survey.settle(partial(self.review.before, [a])) for a in actions]
            return [verdict] * len(actions)

    def _afresh(self) -> Survey:
        survey, ours = self.survey.afresh(), self.review.consent.ours
        survey.snapshot.gone = self.gone
        # Other people's CRDs are megabytes, and are read only for their conversion webhooks.
        crds = self.review.snapshot.known(kinds.CRD)
        survey.snapshot.add(crd for crd in crds if crd.body and not (crd.owners or crd.id in ours))
        return survey
