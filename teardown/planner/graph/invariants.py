"""What must be true of every plan, whatever a recipe or a guess asked for."""

from collections import Counter
from collections.abc import Iterator

from teardown.model.actions import Mode, Remove
from teardown.model.errors import TeardownError
from teardown.model.plan import Plan
from teardown.planner.context import PlanContext


def check(plan: Plan, context: PlanContext) -> None:
    if broken := next(_violations(plan, context), None):
        raise TeardownError(
            f"A bug in teardown made a plan in which {broken}. Nothing was changed."
        )


def _violations(plan: Plan, context: PlanContext) -> Iterator[str]:
    reach, snapshot = context.reach, context.snapshot
    counts = Counter(item.ref for item in plan.items())
    for ref in counts.keys() | reach.entries.keys():
        if counts[ref] != 1 or ref not in reach or ref in reach.kept:
            yield f"{ref} is not removed exactly once"

    step_of = {item.ref: step.id for step in plan.steps for item in step.removes}
    earlier: dict[int, int] = {}  # A bit for the step itself, and for each that it waits on.
    for step in plan.steps:
        earlier[step.id] = 1 << step.id
        for after in step.after:
            if after.step >= step.id:
                yield f"step {step.id} waits for a later one"
            earlier[step.id] |= earlier[after.step]

    removals = [(s.id, s.action) for s in plan.steps if isinstance(s.action, Remove)]
    for step_id, action in removals if not plan.refusals else ():
        for item in action.items if action.mode != Mode.DELETE else ():
            for owner in context.ownership.collecting_owners.get(item.ref, ()):
                if not earlier[step_id] >> step_of[owner] & 1:
                    yield f"{item.ref} is awaited before {owner}, which it goes with"

    cut = {item.ref for _, action in removals for item in action.detach}
    for ref in reach.kept.keys() - cut if not plan.refusals else ():
        if owners := reach.planned_owners(snapshot.by_ref[ref]):
            yield f"{ref} is kept, but is not cut loose from {owners[0]}"
