"""Carries out one step, whatever its action."""

from collections.abc import Callable
from typing import assert_never

from teardown.model import actions
from teardown.model.plan import Step
from teardown.run.actions import patch, remove, stop, wait
from teardown.run.actions.handover import hand_over
from teardown.run.actions.hooks import Hooks
from teardown.run.removal import Remover
from teardown.run.state import RunState, each
from teardown.run.writing import Admission, Editor


class Executor:
    """Hands each action to its module. The type check fails for one that has none."""

    def __init__(self, run: RunState) -> None:
        self._run = run
        self.admission = Admission(run)
        self.remover = Remover(run, self.admission)
        self.editor = Editor(run, self.admission)

    async def execute(self, step: Step, release_dependents: Callable[[], None]) -> bool:
        """Returns False if the outcome could not be verified."""
        run, action, remover, editor = self._run, step.action, self.remover, self.editor
        match action:
            case actions.Remove():
                await remove.remove(run, remover, editor, step, action, release_dependents)
            case actions.Handover():
                await remove.look_again(run, remover, step, action)
                return await hand_over(run, remover, editor, self.admission, step.id, action)
            case actions.Patch():
                await patch.patch(run, editor, action)
            case actions.Stop():
                await stop.stop(run, editor, step, action)
            case actions.Wait():
                await wait.wait(run, editor, step, action)
            case actions.RemoveFinalizers():
                await each(
                    editor.remove_finalizers(run.latest(i), action.finalizers) for i in action.items
                )
            case actions.Run():
                await Hooks(run, remover, self.admission, step).run_all(action)
            case _:
                assert_never(action)
        return True
