"""The final check: exit 0 means gone."""

import asyncio
import time
from collections.abc import Collection

from teardown.diagnose.commands import came_back
from teardown.model import kinds
from teardown.model.actions import Mode, Remove
from teardown.model.plan import Step
from teardown.run.removal import Remover
from teardown.run.state import Blocked, RunState, condensed

_SWEEPS = 3
# How long an outside controller gets to show that it restores what it wrote.
_LINGER = 1.0


async def verify(run: RunState, remover: Remover, steps: Collection[Step]) -> None:
    deleted = (s for s in steps if isinstance(s.action, Remove) and s.action.mode != Mode.AWAIT)
    holders = {ref for ref, _ in run.gone if ref.gk in (kinds.NAMESPACE, kinds.CRD)}
    # Nothing can exist without its namespace or its CRD.
    items = [
        item
        for step in deleted
        for item in step.removes
        if item.id in run.gone
        and kinds.namespace_ref(item.ref.namespace) not in holders
        and run.snapshot.catalog.kinds[item.ref.gk].crd not in holders
    ]
    times = [run.gone[item.id] for item in items if run.judge.review.may_return(item.ref)]
    await asyncio.sleep(max(times, default=-_LINGER) + _LINGER - time.monotonic())
    for sweep in range(_SWEEPS, -1, -1) if items else ():
        verdict = await run.judge.after(items)
        if verdict.strays and not sweep:
            raise Blocked(*condensed(came_back(run.snapshot, obj) for obj, _ in verdict.strays))
        await remover.act_on(max(step.id for step in steps), verdict)
        if not verdict.strays:
            return
        if any(not obj.owners for obj, _ in verdict.strays):
            await asyncio.sleep(_LINGER)
