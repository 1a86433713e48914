"""What the parts of a run share."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Awaitable, Iterable

from msgspec.structs import replace

from teardown.cluster.errors import ApiError
from teardown.cluster.tracker import Tracker
from teardown.model.actions import Item, Remove
from teardown.model.errors import TeardownError
from teardown.model.events import Cause, Emit, Stripped
from teardown.model.objects import Obj
from teardown.model.refs import GroupKind, Ref
from teardown.planner.rules.origins import Origins
from teardown.run.planning import Prepared


class Blocked(TeardownError):
    """A step cannot finish. Only what waits on it is held back."""

    def __init__(self, *causes: Cause) -> None:
        super().__init__(causes[0].summary)
        self.causes = causes


def causes_of(error: TeardownError) -> tuple[Cause, ...]:
    return error.causes if isinstance(error, Blocked) else (Cause("error", str(error)),)


def condensed(causes: Iterable[Cause]) -> tuple[Cause, ...]:
    """One cause for each way of failing, with a count of the objects that share it."""
    groups: dict[object, dict[Cause, None]] = defaultdict(dict)
    for cause in causes:
        leaves = tuple(
            (leaf.code, leaf.ref if leaf is not cause else None) for leaf in cause.leaves()
        )
        groups[(cause.ref.gk, leaves) if cause.ref else cause.summary][cause] = None
    return tuple(
        replace(next(iter(group)), similar=sum(cause.similar + 1 for cause in group) - 1)
        for group in groups.values()
    )


async def each(jobs: Iterable[Awaitable[object]]) -> None:
    """Runs all jobs to their end, so that one object's failure does not abandon the others."""
    results = await asyncio.gather(*jobs, return_exceptions=True)
    errors = [result for result in results if isinstance(result, BaseException)]
    for error in errors:
        if not isinstance(error, TeardownError):
            raise error
    if errors:
        failures = (error for error in errors if isinstance(error, TeardownError))
        raise Blocked(*condensed(cause for error in failures for cause in causes_of(error)))


class RunState:
    def __init__(self, prepared: Prepared, emit: Emit, timeout: float) -> None:
        self.plan, self.context, self.survey = prepared
        self.api = self.survey.api
        self.emit = emit
        self.expires = time.time() + timeout
        self.origins = Origins(self.context)
        self.tracker = Tracker(self.api, self.context.reach.entries, self.context.snapshot.by_uid)
        self.planned: set[str] = {item.uid for item in self.plan.items()}
        self.adopted: set[str] = set()  # Made by the plan's own objects during the run.
        self.gone: dict[str, float] = {}  # With the time at which each went.
        self.released: set[str] = set()  # Dependents that found another owner, or lost theirs.
        self.orphaners: set[str] = set()
        # Made since the review, by owner. The collector may take them before we could look again.
        self.late_dependents: dict[str, dict[str, Obj]] = defaultdict(dict)
        self.pending: dict[str, Obj] = {}  # Terminating, and being waited for.
        self.waits: dict[int, Cause] = {}  # What steps that remove nothing are waiting for.
        self.stripped: list[Stripped] = []
        self.unverified: list[Ref] = []
        self._latest: dict[str, Obj] = {}

    def latest(self, item: Item) -> Obj:
        return self._latest.get(item.uid) or self.context.snapshot.by_uid[item.uid]

    def remember(self, obj: Obj) -> Obj:
        self._latest[obj.uid] = obj
        return obj

    async def reread(self, obj: Obj) -> Obj | None:
        """The object as it is now. A namesake is another object."""
        live = await self.api.get(obj.ref)
        return self.remember(live) if live and live.uid == obj.uid else None

    def worth_listing(self, places: set[tuple[GroupKind, str]]) -> set[tuple[GroupKind, str]]:
        """Leaves out what a wider list covers, and the gaps that the review already showed."""
        readable = {place for place in places if not self.context.snapshot.failure(*place)}
        return {
            (gk, namespace)
            for gk, namespace in readable
            if not (namespace and (gk, "") in readable)
        }

    async def list_again(self, gk: GroupKind, namespace: str) -> list[Obj]:
        """A gap that the review already showed is no new failure. Any other gap is."""
        try:
            return await self.tracker.current(gk, namespace)
        except ApiError as error:
            if self.context.snapshot.failure(gk, namespace):
                return []
            summary = f"Could not list {gk[1]} objects again"
            raise Blocked(Cause("unseen", summary, evidence=(str(error),))) from None

    def keeps_all_dependents(self, action: Remove) -> bool:
        """A step may also orphan just to keep a few, for want of a fence."""
        return action.orphan and self.plan.options.orphan

    def is_new(self, obj: Obj) -> bool:
        return obj.uid not in self.context.snapshot.by_uid

    def is_ours(self, uid: str) -> bool:
        return (uid in self.planned or uid in self.adopted) and uid not in self.released
