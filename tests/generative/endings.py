"""Judges how a trial's runs ended: with no hang of their making, and no wait in vain."""

from typing import NamedTuple

from sandbox.objects import finalizers_of, is_terminating
from tests.generative.request import must_finish
from tests.generative.runs import mentions
from tests.generative.world import name_of, title
from tests.support.diagnoses import dead_ends, every_cause


class Violation(NamedTuple):
    kind: str
    detail: str


class Endings:
    """Each `_check_…` method holds one promise."""

    def __init__(self, trial):
        self._trial, self._world, self._last = trial, trial.world, trial.runs[-1]
        self._is_calm = not trial.disturbances
        self._hanging = {
            uid: obj
            for uid, obj in trial.after.items()
            if is_terminating(obj) and not is_terminating(trial.before.get(uid, obj))
        }

    def violations(self):
        return [
            *self._check_the_run_ended_well(),
            *self._check_no_run_waited_in_vain(),
            *self._check_every_cause_leads_somewhere(),
            *self._check_every_hang_was_foreseen(),
            *self._check_a_guard_is_blamed(),
        ]

    def _check_the_run_ended_well(self):
        for run in self._trial.runs:
            has_traceback = "Traceback (most recent call last)" in run.stderr
            if has_traceback or (run.code not in (0, 1, 2, 3) and not run.was_killed):
                yield Violation("crashed", f"it crashed or hung, with exit {run.code}")
        has_succeeded = self._last.is_apply and self._last.code == 0
        if self._is_calm and must_finish(self._world, self._trial.request) and not has_succeeded:
            detail = f"exit {self._last.code}, undisturbed and with every consent"
            yield Violation("did-not-finish", detail)

    def _check_no_run_waited_in_vain(self):
        # A live controller may yet finish, and a failing list may yet answer.
        if self._trial.held or self._trial.failed_resource:
            return
        for run in self._trial.runs:
            if any(event.get("outcome") == "timeout" for event in run.events):
                yield Violation(
                    "waited-in-vain", "it timed out, with nothing left that could change"
                )

    def _check_every_cause_leads_somewhere(self):
        causes = (cause for run in self._trial.runs for cause in dead_ends(run.events))
        for code, summary in {cause["code"]: cause["summary"] for cause in causes}.items():
            yield Violation("dead-end", f"no fix and no warning for {code}: {summary}")

    def _check_every_hang_was_foreseen(self):
        if not self._is_calm:
            return
        notes = [review.notes for review in self._trial.reviews]
        for uid, obj in self._hanging.items():
            is_warned_of = any(mentions(notes, w) for w in (name_of(obj), *finalizers_of(obj)))
            # Only trying the write shows what a guard answers.
            if not is_warned_of and uid not in self._world.guards:
                detail = f"{title(obj)} is left terminating, and the review did not warn of it"
                yield Violation("hang-unforeseen", detail)

    def _check_a_guard_is_blamed(self):
        for uid, guard in self._world.guards.items():
            if self._is_calm and uid in self._hanging:
                causes = every_cause(self._last.events[-1]["causes"])
                denials = [cause["ref"] for cause in causes if cause["code"] == "denied"]
                if not mentions(denials, name_of(guard)):
                    detail = f"{title(guard)} holds {title(self._hanging[uid])}, and is not named"
                    yield Violation("wrong-cause", detail)
