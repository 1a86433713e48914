"""Sends a merge patch, and reads the result back."""

from typing import Any

from teardown.model import kinds
from teardown.model.actions import Patch
from teardown.model.causes import Cause, Code
from teardown.model.objects import Json, Obj
from teardown.model.writes import writes
from teardown.run.state import Blocked, RunState, each
from teardown.run.writing import Editor


async def patch(run: RunState, editor: Editor, action: Patch) -> None:
    async def patch_one(obj: Obj, merge: Json) -> None:
        result = await editor.edit(obj, lambda _: merge)
        # The server drops fields that it does not know, and webhooks can undo a change.
        if result and not holds(
            _document(result),
            merge,
            whole=result.ref.gk not in (kinds.SECRET, kinds.CONFIG_MAP),
        ):
            summary = f"{obj.ref} did not keep the change, so what depends on it was not deleted"
            raise Blocked(Cause(Code.NOT_APPLIED, summary, obj.ref))

    await each(patch_one(run.latest(write.item), write.body or {}) for write in writes(action))


def _document(obj: Obj) -> Json:
    metadata = {"labels": dict(obj.labels), "annotations": dict(obj.annotations)}
    return (obj.body or {}) | {"metadata": metadata}


def holds(actual: Any, wanted: Any, whole: bool = True) -> bool:
    if not whole:  # The data of Secrets and ConfigMaps is never read.
        wanted = {"metadata": wanted.get("metadata", {})}
    if isinstance(wanted, dict):
        return all(
            holds(actual.get(k) if isinstance(actual, dict) else None, v) for k, v in wanted.items()
        )
    if isinstance(wanted, list) and isinstance(actual, list):
        return len(actual) == len(wanted) and all(map(holds, actual, wanted))
    return bool(actual == wanted) or (actual is None and not wanted)
