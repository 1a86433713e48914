"""What happens during a run. Every view, and the exit code, derives from these."""

from collections.abc import Callable
from typing import Literal

from msgspec import Struct

from teardown.model.causes import Cause
from teardown.model.errors import Outcome
from teardown.model.plan import Plan, Risk
from teardown.model.refs import Ref


class BaseEvent(Struct, frozen=True, tag_field="event", tag=str.lower):
    pass


class Planned(BaseEvent, frozen=True):
    """The plan is made. It may yet be refused."""

    plan: Plan


class Started(BaseEvent, frozen=True):
    """A step's prerequisites are gone, and it begins."""

    step: int


class Terminating(BaseEvent, frozen=True):
    """An object is being waited for."""

    step: int
    ref: Ref
    grace_ends: float | None = None


class Gone(BaseEvent, frozen=True):
    """An object is confirmed gone."""

    step: int
    ref: Ref


class Stripped(BaseEvent, frozen=True):
    """A finalizer was removed, so its cleanup never ran."""

    ref: Ref
    finalizer: str


class Notice(BaseEvent, frozen=True):
    message: str
    stays: Ref | None = None  # A planned dependent that turned out to be someone else's.


class Waiting(BaseEvent, frozen=True):
    """Why the run is taking long."""

    causes: tuple[Cause, ...]


class Finished(BaseEvent, frozen=True):
    step: int
    status: Literal["done", "failed", "skipped", "unverified"]
    causes: tuple[Cause, ...] = ()


class Explained(BaseEvent, frozen=True):
    """The answer of `teardown why`."""

    causes: tuple[Cause, ...]


class Leak(Struct, frozen=True):
    """A cleanup that never ran."""

    ref: Ref
    finalizer: str


class Summary(BaseEvent, frozen=True, kw_only=True):
    """How the command ended. Always its last event."""

    outcome: Outcome
    exit_code: int
    seconds: float = 0.0
    removed: int = 0
    left: tuple[Ref, ...] = ()
    unverified: tuple[Ref, ...] = ()
    stripped: tuple[Leak, ...] = ()
    refusals: tuple[Risk, ...] = ()
    causes: tuple[Cause, ...] = ()
    requests: int = 0


Event = (
    Planned
    | Started
    | Terminating
    | Gone
    | Stripped
    | Notice
    | Waiting
    | Finished
    | Explained
    | Summary
)
Emit = Callable[[Event], None]
