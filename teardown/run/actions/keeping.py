"""Removes owners while keeping their dependents."""

import asyncio
from collections.abc import AsyncIterator, Collection
from contextlib import asynccontextmanager
from functools import partial

from teardown.diagnose.commands import kubectl
from teardown.model.actions import Remove
from teardown.model.causes import Cause, Code
from teardown.model.events import Notice
from teardown.model.objects import Json, Obj
from teardown.run.actions.fence import Fence
from teardown.run.state import Blocked, RunState, each
from teardown.run.writing import Editor


@asynccontextmanager
async def dependents_kept(run: RunState, editor: Editor, action: Remove) -> AsyncIterator[None]:
    """The owners are to be deleted inside this block."""
    dependents = [run.latest(item) for item in action.detach]
    owners = {item.uid: run.latest(item) for item in action.items}
    if action.orphan:
        run.orphaners.update(owners)
    above = (owner for obj in dependents for owner in run.snapshot.owners(obj))
    owners |= {owner.uid: owner for owner in above if owner.id in run.consent.reviewed}
    fence = Fence(run, list(owners.values())) if action.fence else None

    # Unfenced, a live controller adopts again whatever is cut from it. If that lands just as it is
    # deleted, the collector has not seen the reference, and takes the dependent for garbage.
    adopters = {i.uid for i in action.items if not (fence or run.latest(i).terminating)}

    def cut(obj: Obj, sparing: Collection[str] = ()) -> list[Json]:
        places = [
            (index, owner.uid)
            for index, owner in enumerate(obj.owners)
            if owner.uid in owners and not (owner.controller and owner.uid in sparing)
        ]
        return [
            operation
            for index, uid in reversed(places)
            for operation in (
                {"op": "test", "path": f"/metadata/ownerReferences/{index}/uid", "value": uid},
                {"op": "remove", "path": f"/metadata/ownerReferences/{index}"},
            )
        ]

    needed = False
    try:
        if fence:
            await fence.set()
        # The collector's own orphaning works from a cache, which can miss a recent dependent.
        early_cut = partial(cut, sparing=adopters)
        await each(editor.edit(obj, early_cut, fresh=True) for obj in dependents)
        needed = True
        yield
        if fence:
            await asyncio.sleep(run.plan.options.settle)
        await each(editor.edit(obj, cut, fresh=True) for obj in dependents)
        needed = False
        await each(
            _check_kept(run, obj) for obj in dependents if obj.id not in run.consent.reviewed
        )
    except Blocked:
        live = [await run.reread(run.latest(item)) for item in action.items]
        needed &= not all(obj and not obj.terminating for obj in live)
        raise
    finally:
        if fence and needed:
            run.emit(
                Notice(
                    f"Left {fence.name} in place, since its owner may still be going. "
                    "A later run removes it."
                )
            )
        elif fence:
            await fence.lift()


async def _check_kept(run: RunState, obj: Obj) -> None:
    live = await run.reread(obj)
    if live is None or (live.terminating and not obj.terminating):
        raise Blocked(
            Cause(
                Code.LOST,
                f"{obj.ref} was to be kept, but was deleted, probably by its owner's finalizer",
                obj.ref,
                fix=kubectl(run.snapshot, "get", obj.ref) if live else (),
            )
        )
