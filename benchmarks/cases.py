"""The benchmarks, and the goal of each."""

from collections.abc import Callable
from typing import NamedTuple

from benchmarks import workloads
from benchmarks.workloads import Bench, Installed


class Goal(NamedTuple):
    """teardown should be at least `speed` times as fast as `peer`, at a 30 ms round trip."""

    peer: str
    speed: float


class Case(NamedTuple):
    name: str
    install: Callable[[Bench], Installed]
    size: int
    tools: tuple[str, ...]
    goal: Goal | None = None
    read_only: bool = False  # Then one sandbox serves every run.


_FEATURES = (
    "teardown -l",
    "teardown --release",
    "teardown --backup",
    "teardown -o json",
    "teardown, saved plan",
    "teardown, on a terminal",
)
_READINGS = ("teardown", "kubectl", "teardown, small target", "teardown why", "teardown why NAME")

CASES = (
    Case(
        "plain",
        workloads.plain,
        5000,
        ("teardown", "floor", "helm", "kubectl"),
        Goal("floor", 1 / 1.25),
    ),
    Case(
        "dependents",
        workloads.dependents,
        500,
        ("teardown", "floor", "helm", "kubectl"),
        Goal("helm", 15),
    ),
    Case("operator", workloads.operator, 500, ("teardown", "kubectl"), Goal("kubectl", 70)),
    Case(
        "small",
        workloads.plain,
        20,
        ("teardown", "teardown --release", "helm", "kubectl"),
        Goal("helm", 1),
    ),
    Case("plan", workloads.crowded, 20_000, _READINGS, Goal("kubectl", 5), read_only=True),
    Case("namespaces", workloads.namespaces, 50, ("teardown", "floor")),
    Case("definitions", workloads.definitions, 50, ("teardown", "kubectl")),
    Case("features", workloads.plain, 2000, ("teardown", *_FEATURES)),
)
