"""Removes a step's objects, once the judge finds that the review still covers that."""

from collections.abc import Callable

from teardown.cluster.errors import ApiError
from teardown.model import words
from teardown.model.actions import Handover, Item, Mode, Remove
from teardown.model.conventions import ORPHANED, RERUN_MARK
from teardown.model.events import Notice
from teardown.model.objects import Obj
from teardown.model.plan import Step
from teardown.model.refs import Ref
from teardown.run.actions.keeping import dependents_kept
from teardown.run.removal import Remover
from teardown.run.state import RunState, each
from teardown.run.writing import Editor

_MOST_LOOKS = 3


async def remove(
    run: RunState,
    remover: Remover,
    editor: Editor,
    step: Step,
    action: Remove,
    release_dependents: Callable[[], None],
) -> None:
    await _mark(run, action, [run.latest(item) for item in action.marked])
    for item in action.items if action.mode == Mode.AWAIT else ():
        if item.via in run.consent.withdrawn:
            remover.leave(run.latest(item), f"would only have gone with {item.via}")
    await look_again(run, remover, step, action)
    async with dependents_kept(run, editor, action):
        if action.fence or action.detach:  # Those take time.
            await look_again(run, remover, step, action)
        objects = [run.latest(item) for item in action.items]
        await remover.remove_all(
            step.id, objects, action.mode, "Orphan" if action.orphan else "Background"
        )
    release_dependents()
    await remover.remove_late_dependents(step.id, objects)


async def look_again(
    run: RunState, remover: Remover, step: Step, action: Remove | Handover
) -> None:
    if run.judge.is_fresh_for(step) or not any(_is_our_doing(run, action, i) for i in action.items):
        return
    for _ in range(_MOST_LOOKS):
        verdict = await run.judge.before(action)
        await remover.act_on(step.id, verdict)
        await _mark(run, action, verdict.dependents)
        if not verdict.strays:  # Waiting for those has left this look out of date.
            return


def _is_our_doing(run: RunState, action: Remove | Handover, item: Item) -> bool:
    """False if the cluster is removing the object anyway, so that stopping would change nothing."""
    obj, mode = run.latest(item), action.mode if isinstance(action, Remove) else Mode.DELETE
    if obj.terminating or mode != Mode.OWNED:
        return not obj.terminating and mode == Mode.DELETE
    owners = run.snapshot.owners(run.snapshot.by_ref[item.ref])
    return any(
        o.uid in run.orphaners or (o.ref.namespace and not obj.ref.namespace) for o in owners
    )


async def _mark(run: RunState, action: Remove | Handover, objects: list[Obj]) -> None:
    """A label is only an aid to a rerun, so one that is refused stops nothing."""
    mark = run.judge.review.mark + ORPHANED * (isinstance(action, Remove) and action.orphan)
    refused: list[Ref] = []

    async def label(obj: Obj) -> None:
        try:
            run.remember(await run.api.patch(obj, {"metadata": {"labels": {RERUN_MARK: mark}}}))
        except ApiError as error:
            refused.extend([] if error.missing else [obj.ref])

    await each(label(obj) for obj in objects if obj.labels.get(RERUN_MARK) != mark)
    if refused:
        run.emit(
            Notice(
                f"Could not label {words.describe(refused)}, so a rerun would not wait for that."
            )
        )
