"""Carries out one step, whatever its action."""

from collections.abc import Callable

from teardown.cluster.api import Policy
from teardown.model.actions import Handover, Patch, Remove, RemoveFinalizers, Run, Stop, Wait
from teardown.model.plan import Step
from teardown.run.actions import patch, stop, wait
from teardown.run.actions.handover import hand_over
from teardown.run.actions.hooks import Hooks
from teardown.run.admission import Admission
from teardown.run.descendants import check_descendants
from teardown.run.editing import Editor
from teardown.run.gates import pass_gates
from teardown.run.keeping import dependents_kept
from teardown.run.removal import Remover
from teardown.run.state import RunState, each


class Executor:
    def __init__(self, run: RunState) -> None:
        self._run = run
        self.admission = Admission(run)
        self.remover = Remover(run, self.admission)
        self.editor = Editor(run, self.admission)

    async def execute(self, step: Step, release_dependents: Callable[[], None]) -> None:
        run, action = self._run, step.action
        match action:
            case Remove():
                gates = pass_gates(run, self.remover, step, action.gates)
                await each([gates, check_descendants(run, action)])
                async with dependents_kept(run, self.editor, action):
                    objects = [run.latest(item) for item in action.items]
                    policy: Policy = "Orphan" if action.orphan else "Background"
                    await self.remover.remove_all(step.id, objects, action.mode, policy)
                release_dependents()
                if not run.keeps_all_dependents(action):
                    await self.remover.remove_late_dependents(step.id, objects)
            case Handover():
                await pass_gates(run, self.remover, step, action.gates)
                await hand_over(run, self.remover, self.editor, self.admission, step.id, action)
            case Patch():
                await patch.patch(run, self.editor, action)
            case Stop():
                await stop.stop(run, self.editor, step, action)
            case Wait():
                await wait.wait(run, self.editor, step, action)
            case RemoveFinalizers():
                await each(
                    self.editor.release(run.latest(i), action.finalizers) for i in action.items
                )
            case Run():
                await Hooks(run, self.remover, self.admission, step).run_all(action)
