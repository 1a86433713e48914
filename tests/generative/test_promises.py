"""The promises hold on clusters that nobody wrote by hand.

`SEEDS=100-199` or `SEEDS=7,42` chooses the seeds that run under the `soak` marker.
"""

import os
import random
from contextlib import closing

import pytest

from tests.generative.disturbances import Trial
from tests.generative.oracle import Oracle
from tests.generative.parts import populate
from tests.generative.request import choose_request
from tests.generative.snags import choose_snag
from tests.generative.stage import ADMIN, CLAIM_BLIND, CLUSTER_ADMIN, EDITOR, open_stage
from tests.generative.world import World

# A kill, a changed saved plan, a calm run, a timeout, and changes between steps and at the prompt.
QUICK_SEEDS = [1001, 1003, 1005, 1011, 1015, 1018]
USERS = {CLUSTER_ADMIN: 13, ADMIN: 2, EDITOR: 3, CLAIM_BLIND: 2}


def soak_seeds():
    spans = (span.split("-") for span in os.environ.get("SEEDS", "0-499").split(","))
    return [seed for ends in spans for seed in range(int(ends[0]), int(ends[-1]) + 1)]


@pytest.fixture(scope="module")
def stage():
    """Not the suite's shared sandbox, which is swept clean of CRDs after each test."""
    with open_stage() as shared:
        yield shared


@pytest.mark.parametrize("seed", QUICK_SEEDS)
def test_a_few_seeds(stage, seed, tmp_path):
    judge(stage, seed, tmp_path)


@pytest.mark.soak
@pytest.mark.parametrize("seed", soak_seeds())
def test_many_seeds(stage, seed, tmp_path):
    judge(stage, seed, tmp_path)


def judge(stage, seed, directory):
    chance = random.Random(seed)
    (user,) = chance.choices(list(USERS), list(USERS.values()))
    with closing(World(stage, seed, chance, user)) as world:
        world.snag = choose_snag(seed, world)
        populate(world)
        trial = Trial(world, choose_request(world, directory), directory)
        try:
            trial.play()
        finally:
            print(describe(seed, trial))
        violations = Oracle(trial).violations()
    if violations:
        kinds = ", ".join(sorted({violation.kind for violation in violations}))
        lines = [f"  {kind}: {detail}" for kind, detail in violations]
        pytest.fail("\n".join([kinds, *lines]), pytrace=False)


def describe(seed, trial):
    lines = [
        f"Seed {seed}, as {trial.world.user}. The world, with any late change:",
        *(f"  {line}" for line in trial.world.describe()),
        f"Snag: {trial.world.snag.__name__ if trial.world.snag else 'none'}",
        f"Disturbance: {'; '.join(trial.disturbances) or 'none'}",
        *(run.describe() for run in trial.runs),
    ]
    return "\n".join(lines)
