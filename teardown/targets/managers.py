"""Things that keep other objects in place: apps, OLM's objects, and the controllers behind them."""

from typing import NamedTuple

from teardown.model import kinds
from teardown.model.errors import TeardownError
from teardown.model.objects import Obj
from teardown.model.refs import GroupKind, Ref
from teardown.model.snapshot import EVERYWHERE, Snapshot

_HOSTS = (kinds.DEPLOYMENT, kinds.STATEFUL_SET)


class Manager(NamedTuple):
    ref: Ref
    controller: str  # Part of the name of the workload that acts for it.
    target: tuple[str, ...]  # The arguments that would remove it too.
    unread: bool = False  # Only a mark says that it exists.


def controllers_called(snapshot: Snapshot, name: str) -> list[Obj] | None:
    """None means that they could not be looked for."""
    if any([snapshot.failure(gk, EVERYWHERE) for gk in _HOSTS]):
        return None
    found = (obj for gk in _HOSTS for obj in snapshot.known(gk) if name in obj.ref.name)
    return sorted(snapshot.detailed(found), key=lambda obj: obj.ref)


def read(snapshot: Snapshot, ref: Ref) -> Obj | None:
    """The object with its body, or None once it is known to be absent."""
    obj = snapshot.get(ref)
    if failure := snapshot.unreadable(ref):
        raise TeardownError(f"Cannot read {ref}: {failure.message}")
    return obj


def read_all(snapshot: Snapshot, gk: GroupKind, namespace: str) -> list[Obj]:
    if failure := snapshot.failure(gk, namespace, bodies=True):
        raise TeardownError(f"Cannot list {gk[1]} objects: {failure.message}")
    return sorted(snapshot.known(gk, namespace), key=lambda obj: obj.ref)
