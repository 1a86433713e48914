"""What a snapshot could not see, and the checks that it was wanted for. Unknown is not empty."""

from enum import Enum

from msgspec import Struct


class Unseen(Struct, frozen=True):
    """Stands in place of an answer, so that it cannot be mistaken for an empty one."""

    resource: str = ""
    message: str = ""

    def __str__(self) -> str:
        return f"{self.resource} ({self.message})"


class Pending(Unseen, frozen=True):
    """Not fetched yet. The survey fetches it, and asks again."""


class Forbidden(Unseen, frozen=True):
    """The caller may not see it."""

    def __str__(self) -> str:
        return f"{self.resource} (forbidden)"


class Failed(Unseen, frozen=True):
    """The server did not answer."""

    dead_converter: bool = False
    dead_webhook: str | None = None
    denied: bool = False


class Check(Enum):
    """What a list is read for. Each value completes the sentence "Could not …".

    If the server failed to answer, the plan is refused as `unseen`. If the list is forbidden,
    the review says which check was not made.
    """

    DEPENDENTS = "look for dependents"
    LABELS = "look for matching labels"
    LEFTOVERS = "look for leftovers"
    ORDER = "work out the order"
    USERS = "check that nothing that stays uses what goes"
    STRANDED = "check that nothing that stays loses its controller"
    CONTROLLERS = "find controllers"
    MANAGERS = "check that nothing would put objects back"
    HINT = None  # It only improves a message, so going without it is harmless.
