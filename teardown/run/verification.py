"""The final check: exit 0 means gone."""

import asyncio
import time
from collections.abc import Collection

from teardown.analysis.provenance import is_cluster_made
from teardown.diagnose.commands import kubectl
from teardown.model import kinds, words
from teardown.model.actions import Mode, Remove
from teardown.model.conventions import was_installed
from teardown.model.events import Cause
from teardown.model.objects import Obj
from teardown.model.plan import Step
from teardown.model.refs import GroupKind, Ref
from teardown.planner.reach.leftovers import removed_backend
from teardown.planner.reach.selection import Source
from teardown.run.removal import Remover
from teardown.run.state import Blocked, RunState, condensed

_SWEEPS = 3
# How long an outside controller gets to show that it restores what it wrote.
_LINGER = 1.0


class Verification:
    def __init__(self, run: RunState, remover: Remover, steps: Collection[Step]) -> None:
        self._run = run
        self._remover = remover
        removals = [(step.id, step.action) for step in steps if isinstance(step.action, Remove)]
        self._step_of = {item.ref: step for step, action in removals for item in action.items}
        self._awaited = {
            i.ref for _, action in removals if action.mode == Mode.AWAIT for i in action.items
        }
        self._last_step = max((step.id for step in steps), default=0)

    async def check(self) -> None:
        await asyncio.sleep(self._linger())
        for sweep in range(_SWEEPS, -1, -1):
            ours, restored = await self._look()
            if restored or (ours and not sweep):
                raise Blocked(*condensed(map(self._came_back, restored or ours)))
            if not ours:
                return
            await self._remover.remove_newcomers(self._last_step, ours, Mode.DELETE)
            if any(not obj.owners for obj in ours):
                await asyncio.sleep(_LINGER)

    def _is_housed(self, ref: Ref) -> bool:
        """False once its namespace or CRD has gone, which leaves nowhere for it to exist."""
        known, kind = (
            self._run.context.snapshot.by_ref,
            self._run.context.snapshot.catalog.get(ref.gk),
        )
        namespaces = (
            known.get(kinds.namespace_ref(ref.namespace)),
            known.get(kind.crd) if kind else None,
        )
        return not any(namespace and namespace.uid in self._run.gone for namespace in namespaces)

    def _places(self) -> set[tuple[GroupKind, str]]:
        samples = {(ref.gk, ref.namespace): ref for ref in self._step_of}
        places = {place for place, ref in samples.items() if self._is_housed(ref)}
        if any(gk == kinds.SERVICE for gk, _ in samples):
            covered = self._run.context.snapshot.covers
            places.update((gk, "") for gk in kinds.REGISTRATIONS if covered(gk, ""))
        return places

    def _linger(self) -> float:
        run, places = self._run, self._places()
        objects = (
            run.context.snapshot.by_ref[ref]
            for ref in self._step_of
            if (ref.gk, ref.namespace) in places
        )
        times = [run.gone[o.uid] for o in objects if o.uid in run.gone and self._may_return(o)]
        return max(times, default=-_LINGER) + _LINGER - time.monotonic()

    def _may_return(self, obj: Obj) -> bool:
        """Whether a controller outside the plan seems to look after it."""
        run, context = self._run, self._run.context
        if obj.owners:
            gone = context.snapshot.owner_is_gone
            return any(not (run.is_ours(o.uid) or gone(obj, o)) for o in obj.owners)
        # Most accounts have no field to own, so only the manifest shows who installed them.
        is_listed = context.selection.picks.get(obj.ref) == Source.LISTED
        if obj.ref.gk == kinds.ACCOUNT and is_listed and not obj.writers:
            return False
        return not (was_installed(obj) or run.origins.makers(obj))

    async def _look(self) -> tuple[list[Obj], list[Obj]]:
        """What is still to be removed, and what someone else has put back."""
        run, ours, restored = self._run, [], []
        lists = await asyncio.gather(*(self._read(*place) for place in self._places()))
        for obj in (obj for found in lists for obj in found):
            planned = obj.ref in self._step_of
            if not run.is_new(obj):
                if planned and obj.uid not in run.released:
                    run.gone.pop(obj.uid, None)
                    ours.append(obj)
            elif not is_cluster_made(obj) and obj.ref not in self._awaited:
                if await self._is_leftover(obj, planned):
                    ours.append(obj)
                elif planned:
                    restored.append(obj)
        return ours, restored

    async def _read(self, gk: GroupKind, namespace: str) -> list[Obj]:
        """A user who may not list a kind can still read the objects that they named."""
        run = self._run
        if not run.context.snapshot.failure(gk, namespace):
            return await run.list_again(gk, namespace)
        refs = [ref for ref in self._step_of if (ref.gk, ref.namespace) == (gk, namespace)]
        return [obj for obj in await asyncio.gather(*map(run.api.get, refs)) if obj]

    async def _is_leftover(self, obj: Obj, planned: bool) -> bool:
        run = self._run
        if run.context.reach.keep_policy.keep_reason(obj):
            return False
        if obj.ref.gk in kinds.WEBHOOK_CONFIGS and run.is_ours(obj.uid):
            return True
        if obj.owners and all(owner.uid in run.gone for owner in obj.owners):
            return True
        if obj.ref.gk in kinds.REGISTRATIONS and not was_installed(obj):
            detailed = await run.reread(obj)
            if detailed and removed_backend(run.context.reach, detailed):
                return True
        return planned and run.origins.made_during_run(obj)

    def _came_back(self, obj: Obj) -> Cause:
        writers = words.some(writer.manager for writer in obj.writers) or "an unnamed client"
        owners = "".join(f", for {owner.kind} {owner.name}" for owner in obj.owners[:1])
        return Cause(
            "recreated",
            f"{obj.ref} came back, written by {writers}{owners}. Stop that writer, then run again.",
            obj.ref,
            fix=kubectl(
                self._run.context.snapshot, "get", obj.ref, "-o", "yaml", "--show-managed-fields"
            ),
        )
