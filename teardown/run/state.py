"""What the parts of a run share."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Awaitable, Iterable

from msgspec.structs import replace

from teardown.cluster.tracker import Tracker
from teardown.model.actions import Item
from teardown.model.causes import Cause, Code
from teardown.model.errors import TeardownError
from teardown.model.events import Emit
from teardown.model.objects import Identity, Obj
from teardown.model.refs import Ref
from teardown.run.judge import Judge


class Blocked(TeardownError):
    """A step cannot finish. Only what waits on it is held back."""

    def __init__(self, *causes: Cause) -> None:
        super().__init__(causes[0].summary)
        self.causes = causes


def causes_of(error: TeardownError) -> tuple[Cause, ...]:
    return error.causes if isinstance(error, Blocked) else (Cause(Code.ERROR, str(error)),)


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
    """The plan and its judge, with what has happened to each object so far."""

    def __init__(self, judge: Judge, emit: Emit, timeout: float) -> None:
        self.judge, self.plan, self.survey, self.api = (
            judge,
            judge.plan,
            judge.survey,
            judge.survey.api,
        )
        self.snapshot, self.consent = judge.review.snapshot, judge.review.consent
        self.emit = emit
        self.expires = time.time() + timeout
        self.tracker = Tracker(self.api, self.consent.shown, set(self.consent.reviewed))
        self.gone: dict[Identity, float] = {}  # With the time at which each went.
        self.orphaners: set[str] = set()
        # Made since the review, by their owner's UID. The collector may take them at any time.
        self.late_dependents: dict[str, dict[Ref, Obj]] = defaultdict(dict)
        self.pending: dict[Identity, Obj] = {}  # Terminating, and being waited for.
        self.waits: dict[int, Cause] = {}  # What steps that remove nothing are waiting for.
        self._latest: dict[Identity, Obj] = {}

    def latest(self, item: Item) -> Obj:
        return self._latest.get(item.id) or self.snapshot.by_ref[item.ref]

    def remember(self, obj: Obj) -> Obj:
        self._latest[obj.id] = obj
        return obj

    async def reread(self, obj: Obj) -> Obj | None:
        """The object as it is now. A namesake is another object."""
        live = await self.api.get(obj.ref)
        return self.remember(live) if live and live.uid == obj.uid else None
