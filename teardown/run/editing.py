"""Changes objects in place, and only the very objects that were reviewed."""

from collections.abc import Callable, Collection
from fnmatch import fnmatchcase
from functools import partial

from teardown.cluster.api import finalizer_removal
from teardown.cluster.errors import ApiError
from teardown.model.causes import Cause, Code
from teardown.model.conventions import custom_finalizers
from teardown.model.events import Stripped
from teardown.model.objects import Json, Obj
from teardown.run.admission import Admission
from teardown.run.state import Blocked, RunState

_ATTEMPTS = 8

Change = Callable[[Obj], Json | list[Json]]


class Editor:
    """Patches an object through admission, and again after a conflict."""

    def __init__(self, run: RunState, admission: Admission) -> None:
        self._run = run
        self._admission = admission

    async def edit(self, obj: Obj, change: Change, *, fresh: bool = False) -> Obj | None:
        """Sends the patch that `change` draws up, afresh after each conflict. None means gone."""
        run = self._run
        current = await run.reread(obj) if fresh else obj
        for attempt in range(1, _ATTEMPTS + 1):
            if current is None or not (patch := change(current)):
                break
            try:
                send = partial(run.api.patch, obj, patch)
                return run.remember(await self._admission.write(obj.ref, "update", send))
            except ApiError as error:
                before, current = current, await run.reread(obj)
                raced = current is None or current.resource_version != before.resource_version
                if not (raced and error.status in (404, 409, 422) and attempt < _ATTEMPTS):
                    summary = f"Could not update {obj.ref}"
                    raise Blocked(Cause(Code.ERROR, summary, obj.ref, (str(error),))) from None
        return current

    async def remove_finalizers(self, obj: Obj, patterns: Collection[str]) -> None:
        """Removes matching finalizers, one entry at a time."""
        current = await self._run.reread(obj)
        for name in custom_finalizers(current) if current else ():
            if current and any(fnmatchcase(name, pattern) for pattern in patterns):
                current = await self.edit(current, partial(_removal_if_present, name))
                self._run.emit(Stripped(obj.ref, name))


def _removal_if_present(name: str, obj: Obj) -> list[Json]:
    return finalizer_removal(obj, name) if name in obj.finalizers else []
