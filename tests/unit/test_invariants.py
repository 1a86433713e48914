"""A plan that breaks an invariant never reaches the review."""

from functools import partial

import pytest
from msgspec.structs import replace

from teardown.model import kinds
from teardown.model.errors import TeardownError
from teardown.model.plan import After
from teardown.model.request import Options
from teardown.planner.context import Selection, Target
from teardown.planner.graph import invariants
from teardown.planner.reach.picks import Source
from teardown.planner.review import Review, draw
from tests.support.snapshots import deployment, obj, settle


def uncut(step):
    return replace(step, action=replace(step.action, detach=()))


FAULTS = {
    "not removed exactly once": lambda steps: steps[:-1],
    "is awaited before": lambda steps: [replace(step, after=()) for step in steps],
    "waits for a later one": lambda steps: [replace(steps[0], after=(After(2, ""),)), *steps[1:]],
    "is not cut loose": lambda steps: map(uncut, steps),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_damaged_plan_is_an_internal_error(fault):
    family = deployment("a/web")
    keep = {"helm.sh/resource-policy": "keep"}
    kept = obj(kinds.SECRET, "a/key", owners=family[:1], annotations=keep)
    selection = Selection()
    selection.add_target(Target("web", (family[0].ref,)), Source.LISTED)
    results = settle([*family, kept], partial(draw, selection, Options(), []))
    plan = Review(results).plan

    with pytest.raises(TeardownError, match=fault):
        invariants.check(replace(plan, steps=tuple(FAULTS[fault](plan.steps))), results.context)
