"""Removes the caller's own credentials, after which it may be unable to do anything more."""

from functools import partial

from teardown.cluster.errors import ApiError, Unauthorized
from teardown.model.actions import Anchor, Handover
from teardown.model.objects import Json, Obj
from teardown.run.removal import Remover
from teardown.run.state import RunState, each
from teardown.run.writing import Admission, Editor


async def hand_over(
    run: RunState,
    remover: Remover,
    editor: Editor,
    admission: Admission,
    step: int,
    action: Handover,
) -> bool:
    """Returns whether all of it was seen to go."""
    await each(_adopt(run, editor, anchor) for anchor in action.anchors)
    for anchor in action.anchors:
        obj = await run.reread(run.latest(anchor.item))
        if obj and not obj.terminating:
            await admission.write(obj.ref, "delete", partial(run.api.delete, obj.ref, obj.uid))

    for item in action.items:
        try:
            # Waiting for its own Pod to stop would be waiting for itself.
            if action.includes_own_pod:
                break
            if obj := await run.reread(run.latest(item)):
                await remover.wait_for(step, obj)
            remover.record_gone(step, run.latest(item))
        except (Unauthorized, ApiError) as error:
            if isinstance(error, ApiError) and error.status != 403:
                raise
            run.pending.pop(item.id, None)
            break
    return all(item.id in run.gone for item in action.items)


async def _adopt(run: RunState, editor: Editor, anchor: Anchor) -> None:
    """Makes one object own the rest, so that a single delete removes them all."""
    ref = anchor.item.ref
    kind = await run.api.kind(ref.gk)
    reference = {
        "apiVersion": kind.api_version,
        "kind": ref.kind,
        "name": ref.name,
        "uid": anchor.item.uid,
    }

    def adoption(_: Obj) -> Json:
        return {"metadata": {"ownerReferences": [reference]}}

    await each(editor.edit(run.latest(item), adoption) for item in anchor.adopts)
