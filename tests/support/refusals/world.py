"""What a test has to know about a refusal, in order to judge any remedy for it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from sandbox.objects import Objs


@dataclass
class World:
    risk: str
    args: Sequence[object]
    # A remedy that leaves things keeps these intact, with all that they need in order to work.
    at_risk: Objs
    needs: Objs = ()
    # Any other remedy removes these. One that says it deletes also removes `at_risk`.
    goes: Objs = ()
    # What a remedy may add to the plan that was refused, as `Kind/name`, by one of its flags.
    adds: dict[str, set[str]] = field(default_factory=dict)
    # More that has to hold after a remedy, by one of its flags.
    then: dict[str, Callable[[], bool]] = field(default_factory=dict)
    # Other risks that a remedy may rightly bring up.
    may_raise: Sequence[str] = ()
    kubeconfig: Path | None = None
