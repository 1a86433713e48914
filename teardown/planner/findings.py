"""What a rule can say about a plan."""

from collections.abc import Collection
from enum import IntEnum
from typing import NamedTuple

from teardown.model.actions import Action, Gate
from teardown.model.plan import Risk
from teardown.model.refs import Ref


class Strength(IntEnum):
    """In a cycle, the weakest need gives way. A cycle of hard needs refuses the plan."""

    HINT = 0  # Gives way without a word.
    GUESS = 1
    REFERENCE = 2
    GUARD = 3
    READER = 4
    CONTROLLER = 5
    INDIRECT = 6  # A hard need, passed on to the owner of what is needed.
    HARD = 7
    RECIPE = 8
    OWNER = 9  # A dependent cannot go before its owner, whoever says so.


class Need(NamedTuple):
    """All of `first` must be gone before any of `then` goes. Refs outside the plan are ignored."""

    first: Collection[Ref]
    then: Collection[Ref]
    reason: str  # Completes a sentence about `then`: "after its instances".
    strength: Strength = Strength.HARD
    is_owner: bool = False


class Gated(NamedTuple):
    """Look for newcomers just before this object goes."""

    at: Ref
    gate: Gate


class Task(NamedTuple):
    """A step that is no removal. Needs refer to it by `ref`."""

    name: str
    title: str
    action: Action
    why: str = ""

    @property
    def ref(self) -> Ref:
        return Ref("", "", "", self.name)


class First(NamedTuple):
    """These are done before any other step begins."""

    refs: Collection[Ref]
    reason: str


class Last(NamedTuple):
    """These go after everything of a lower rank, and after everything with no rank."""

    refs: Collection[Ref]
    rank: int
    reason: str


class Note(NamedTuple):
    text: str


class Unmatched(NamedTuple):
    text: str


Finding = Need | Gated | Task | First | Last | Note | Unmatched | Risk
