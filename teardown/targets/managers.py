"""Things that keep other objects in place: apps, OLM's objects, and the controllers behind them."""

from typing import NamedTuple

from teardown.model.refs import Ref


class Manager(NamedTuple):
    ref: Ref
    controller: str  # Part of the name of the workload that acts for it.
    target: tuple[str, ...]  # The arguments that would remove it too.
    unread: bool = False  # Only a mark says that it exists.
