"""Runs a plan: each step starts the moment its prerequisites are gone."""

import asyncio
from collections import defaultdict
from contextlib import suppress
from typing import Any

from teardown.model.causes import Cause, Code
from teardown.model.errors import Outcome, TeardownError
from teardown.model.events import Emit, Finished, Notice, Started
from teardown.model.plan import After, Step
from teardown.run.actions.fence import lift_abandoned
from teardown.run.executor import Executor
from teardown.run.judge import Judge
from teardown.run.state import RunState, causes_of, condensed
from teardown.run.stripping import Stripper
from teardown.run.summary import Ending
from teardown.run.supervisor import Supervisor
from teardown.run.verification import verify

# For each of: writes in flight, undoing what is temporary, and the last diagnosis.
_WIND_DOWN = 10.0
_LAST_LIST = 1.0


class Scheduler:
    """Runs the steps, and stops them in good order at a timeout or a signal."""

    def __init__(self, judge: Judge, emit: Emit, timeout: float) -> None:
        self._run = run = RunState(judge, emit, timeout)
        self._timeout = timeout
        self._executor = executor = Executor(run)
        stripper = Stripper(run, executor.admission)
        self._supervisor = Supervisor(run, executor.admission, stripper)
        self._steps: dict[int, asyncio.Task[bool]] = {}
        self._settled: dict[int, asyncio.Event] = defaultdict(asyncio.Event)
        self._failures: list[Cause] = []
        self._complete = False
        self._is_blind = False  # The run has removed its own access.

    async def run(self, interrupt: asyncio.Future[int]) -> Ending:
        """`interrupt` gives the number of a signal that asks the run to stop."""
        run = self._run
        run.api.http.retries.be_patient()
        run.api.http.delays.say = lambda text: run.emit(Notice(text))
        work = asyncio.create_task(self._work())
        helpers = [
            asyncio.create_task(job)
            for job in (self._supervisor.explain_waits(), self._supervisor.strip_when_stale())
        ]
        try:
            ends: list[asyncio.Future[Any]] = [work, interrupt]
            await asyncio.wait(ends, timeout=self._timeout, return_when=asyncio.FIRST_COMPLETED)
            outcome = await self._outcome(work, helpers, interrupt)
        finally:
            for task in helpers:
                task.cancel()
            run.tracker.close()
        code = 128 + interrupt.result() if outcome == "interrupted" else 0
        return Ending(outcome, condensed(self._failures), code)

    async def _outcome(
        self,
        work: asyncio.Task[None],
        helpers: list[asyncio.Task[None]],
        interrupt: asyncio.Future[int],
    ) -> Outcome:
        if not work.done():
            await self._wind_down([work, *helpers, *self._steps.values()])
        elif not work.cancelled():
            work.result()
        if self._complete:
            return "done"
        if not work.cancelled():
            return "failed"
        with suppress(TeardownError, TimeoutError):
            async with asyncio.timeout(1 if interrupt.done() else _WIND_DOWN):
                await self._supervisor.diagnose(list(self._run.pending.values()))
        self._failures += self._supervisor.causes
        if trouble := self._run.api.http.retries.trouble:
            self._failures.append(Cause(Code.ERROR, trouble))
        return "interrupted" if interrupt.done() else "timeout"

    async def _wind_down(self, tasks: list[asyncio.Task[None] | asyncio.Task[bool]]) -> None:
        async with self._run.api.http.writes_stopped(_WIND_DOWN):
            # What has gone unnoticed must not be reported as left.
            with suppress(TeardownError, TimeoutError):
                await asyncio.wait_for(self._run.tracker.refresh(), _LAST_LIST)
                await asyncio.sleep(0.01)
            for task in tasks:
                task.cancel()
        # Cancelled steps still undo what is temporary.
        _, stuck = await asyncio.wait(tasks, timeout=_WIND_DOWN)
        for task in stuck:
            task.cancel()

    async def _work(self) -> None:
        run = self._run
        try:
            sweeping = asyncio.create_task(lift_abandoned(run))
            for final in (False, True):
                steps = [step for step in run.plan.steps if step.final == final]
                self._steps |= {step.id: asyncio.create_task(self._step(step)) for step in steps}
                if all(await asyncio.gather(*self._steps.values())):
                    await sweeping
                    if not self._is_blind:
                        await verify(run, self._executor.remover, steps)
            self._complete = not self._failures
        except TeardownError as error:
            self._failures += causes_of(error)

    async def _step(self, step: Step) -> bool:
        try:
            return await self._attempt(step)
        finally:
            self._settled[step.id].set()

    async def _is_met(self, after: After) -> bool:
        # Dependents need not wait while their owner's step waits for Pods that came late.
        if after.is_owner:
            await self._settled[after.step].wait()
            if not self._steps[after.step].done():
                return True
        return await asyncio.shield(self._steps[after.step])

    async def _attempt(self, step: Step) -> bool:
        run = self._run
        ready = [await self._is_met(after) for after in step.after]
        if not all(ready) or (step.final and self._failures):
            run.emit(Finished(step.id, "skipped"))
            return False
        run.emit(Started(step.id))
        try:
            verified = await self._executor.execute(step, self._settled[step.id].set)
        except TeardownError as error:
            run.waits.pop(step.id, None)
            self._failures += causes_of(error)
            run.emit(Finished(step.id, "failed", causes_of(error)))
            return False
        run.waits.pop(step.id, None)
        self._is_blind |= not verified
        run.emit(Finished(step.id, "done" if verified else "unverified"))
        return True
