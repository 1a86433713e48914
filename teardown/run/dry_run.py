"""`--dry-run=server`: asks the server whether it would accept each write, changing nothing."""

from collections.abc import Awaitable, Callable
from functools import partial

from teardown.cluster.errors import ApiError
from teardown.model.actions import Handover, Mode, Patch, Remove, Run, Stop
from teardown.model.events import Cause, Emit, Notice
from teardown.model.objects import Obj, dig
from teardown.model.plan import Step
from teardown.planner.rules.recipes.jobs import MADE_FOR
from teardown.run.actions.stop import stopping
from teardown.run.planning import Prepared
from teardown.run.state import Blocked, condensed, each


async def dry_run_on_server(prepared: Prepared, emit: Emit) -> tuple[Cause, ...]:
    """Returns the objections that a real run would meet for certain."""
    certain: list[Cause] = []
    doubtful: list[Cause] = []

    async def try_step(step: Step) -> None:
        try:
            await each(_attempt(obj, write) for obj, write in _writes(prepared, step))
        except Blocked as error:
            # A guard may object only to what the earlier steps will have removed by then.
            lasting = not step.after or any(cause.code == "error" for cause in error.causes)
            (certain if lasting else doubtful).extend(error.causes)

    await each(map(try_step, prepared.plan.steps))
    for cause in condensed(doubtful):
        emit(
            Notice(
                f"{cause.summary} yet, which earlier steps may change: {' '.join(cause.evidence)}"
            )
        )
    return condensed(certain)


def _writes(prepared: Prepared, step: Step) -> list[tuple[Obj, Callable[[], Awaitable[object]]]]:
    api, action = prepared.survey.api, step.action
    objects = [prepared.context.snapshot.by_uid[item.uid] for item in action.items]
    if isinstance(action, Patch):
        return [(obj, partial(api.patch, obj, action.merge, dry_run=True)) for obj in objects]
    if isinstance(action, Stop):
        return [(obj, partial(api.patch, obj, stopping(obj), dry_run=True)) for obj in objects]
    if isinstance(action, Run):
        # Only a recipe's Jobs: a complaint about a release's hook could quote a secret value.
        return [
            (Obj(hook.ref, ""), partial(api.create, hook.ref, hook.manifest.content, dry_run=True))
            for hook in action.hooks
            if dig(hook.manifest.content, "metadata", "annotations", MADE_FOR)
            and hook.ref not in prepared.context.snapshot.by_ref
        ]
    if isinstance(action, Handover):
        objects = [prepared.context.snapshot.by_uid[anchor.item.uid] for anchor in action.anchors]
    elif not (isinstance(action, Remove) and action.mode == Mode.DELETE):
        return []
    return [
        (o, partial(api.delete, o.ref, o.uid, dry_run=True)) for o in objects if not o.terminating
    ]


async def _attempt(obj: Obj, write: Callable[[], Awaitable[object]]) -> None:
    try:
        await write()
    except ApiError as error:
        code = "denied" if error.denied else "dead-webhook" if error.dead_webhook else "error"
        raise Blocked(
            Cause(
                code, f"The server would not accept the change to {obj.ref}", obj.ref, (str(error),)
            )
        ) from None
