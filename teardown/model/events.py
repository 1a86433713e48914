"""What happens during a run. Every view, and the exit code, derives from these."""

from collections.abc import Callable
from typing import Literal

from msgspec import Struct

from teardown.model.plan import Plan
from teardown.model.refs import Ref


class Cause(Struct, frozen=True, omit_defaults=True):
    """A node in the tree that leads from a stuck object down to what holds it."""

    code: str
    summary: str
    ref: Ref | None = None
    evidence: tuple[str, ...] = ()
    fix: tuple[str, ...] = ()  # A command, word by word.
    warning: str = ""
    outside: bool = False  # Waiting will not clear it, and this run may not.
    similar: int = 0  # How many more objects are held the same way.
    causes: tuple["Cause", ...] = ()

    def leaves(self) -> list["Cause"]:
        return [leaf for cause in self.causes for leaf in cause.leaves()] or [self]


class BaseEvent(Struct, frozen=True, tag_field="event", tag=str.lower):
    pass


class Planned(BaseEvent, frozen=True):
    plan: Plan


class Started(BaseEvent, frozen=True):
    step: int


class Terminating(BaseEvent, frozen=True):
    step: int
    ref: Ref
    grace_ends: float | None = None


class Gone(BaseEvent, frozen=True):
    step: int
    ref: Ref


class Stripped(BaseEvent, frozen=True):
    ref: Ref
    finalizer: str


class Notice(BaseEvent, frozen=True):
    message: str


class Waiting(BaseEvent, frozen=True):
    causes: tuple[Cause, ...]


class Finished(BaseEvent, frozen=True):
    step: int
    status: Literal["done", "failed", "skipped", "unverified"]
    causes: tuple[Cause, ...] = ()


Outcome = Literal["done", "dry-run", "refused", "failed", "timeout", "interrupted"]


class Summary(BaseEvent, frozen=True, kw_only=True):
    outcome: Outcome
    exit_code: int
    seconds: float = 0.0
    removed: int = 0
    left: tuple[Ref, ...] = ()
    unverified: tuple[Ref, ...] = ()
    stripped: tuple[Stripped, ...] = ()
    causes: tuple[Cause, ...] = ()
    requests: int = 0


Event = Planned | Started | Terminating | Gone | Stripped | Notice | Waiting | Finished | Summary
Emit = Callable[[Event], None]
