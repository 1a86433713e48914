"""What a step of a plan does."""

from enum import StrEnum
from typing import Any

from msgspec import Struct

from teardown.model.objects import Identity, Json
from teardown.model.refs import Ref
from teardown.model.selectors import Selector


class Mode(StrEnum):
    DELETE = "delete"
    OWNED = "owned"  # Deleted only while all its owners are gone.
    AWAIT = "await"  # Something else takes it along.


class Item(Struct, frozen=True, order=True, gc=False):
    """An object in a plan."""

    ref: Ref
    uid: str
    via: Ref | None = None  # What brought it into the plan. None for the target itself.

    @property
    def id(self) -> Identity:
        return self.ref, self.uid


class Gate(Struct, frozen=True, order=True):
    """A kind of which nothing unreviewed may exist before a step. No kind means every kind."""

    group: str = ""
    kind: str = ""
    namespace: str = ""


class Sealed:
    """A manifest that may hold secret values. It is left out of whatever is printed or saved."""

    def __init__(self, content: Json) -> None:
        self.content = content


def unseal_nothing(_: Sealed) -> None:
    """The encoder's hook for `Sealed`."""


def seal_nothing(_: type, __: Any) -> Sealed:
    """The decoder's hook for `Sealed`."""
    return Sealed({})


class BaseAction(Struct, frozen=True, kw_only=True, tag_field="do", tag=str.lower):
    items: tuple[Item, ...] = ()


class Remove(BaseAction, frozen=True):
    """Deletes objects, and waits until they are gone."""

    mode: Mode = Mode.DELETE
    gates: tuple[Gate, ...] = ()
    grace: int = 0  # The longest grace period among its Pods.
    orphan: bool = False
    detach: tuple[Item, ...] = ()  # Dependents to cut loose first.
    fence: bool = False
    marked: tuple[Item, ...] = ()  # Labelled first, so that a rerun finds them.


class Anchor(Struct, frozen=True):
    item: Item
    adopts: tuple[Item, ...]


class Handover(BaseAction, frozen=True):
    """Removes the caller's own credentials, with deletes that take the rest along."""

    anchors: tuple[Anchor, ...]
    gates: tuple[Gate, ...] = ()
    includes_own_pod: bool = False


class Patch(BaseAction, frozen=True):
    """Sends a merge patch to each object."""

    merge: Json


class Stop(BaseAction, frozen=True):
    """Stops workloads and waits for their Pods."""


class RemoveFinalizers(BaseAction, frozen=True, tag="release"):
    """Removes finalizers from objects whose controller this run has stopped."""

    finalizers: tuple[str, ...]


class Wait(BaseAction, frozen=True):
    """Waits until no object matches."""

    until_none: tuple[Selector, ...]
    nudge: str = ""  # An annotation to keep changing on those objects, to wake their controller.
    controllers: tuple[Ref, ...] = ()  # With none of these running, waiting is pointless.
    quiet_for: float = 0  # Seconds for which nothing may match.


class Hook(Struct, frozen=True):
    ref: Ref
    manifest: Sealed
    images: tuple[str, ...] = ()
    replace: bool = True  # If not, an object that exists already is used as it is.
    delete_on_success: bool = False
    delete_on_failure: bool = False


class Run(BaseAction, frozen=True):
    """Creates objects one after another, waiting for each Job or Pod to succeed.

    Its item, if it has one, is the record on which the progress of `phase` is noted.
    """

    hooks: tuple[Hook, ...]
    phase: str = ""
    done: bool = False  # They have run, and only their cleanup is left.
    leftovers: tuple[Ref, ...] = ()  # What hooks made, to be removed at the end.
    secrets: Sealed | None = None  # Its "values" are masked in what a failure quotes.


Action = Remove | Handover | Patch | Stop | RemoveFinalizers | Wait | Run
