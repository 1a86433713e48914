"""The API server's audit log, as the record of who did what, and when.

A write commits at some instant between `received` and `completed`, and a watcher can act on it
before `completed`. So order is judged by `received` alone: a request made *because of* a write
is always received after that write was. A correct client therefore never fails the comparison,
and a wrong one passes only if it lands in the milliseconds while the other is in flight.
"""

import copy
import itertools
import time
from pathlib import Path
from typing import Self

from sandbox.api import Api
from sandbox.audit_file import DELETES, Entry, Tail
from sandbox.objects import Obj, Objs, finalizers_of, flatten, is_terminating, key_of, kind_of


class AuditLog:
    """The requests received since this object was made, or since its last `mark()`.

    Questions that expect an event raise AssertionError, with the object's history, without one.
    """

    def __init__(self, path: Path, api: Api) -> None:
        self._api = api
        self._tail = Tail(path, path.stat().st_size)
        self.mark()

    def mark(self) -> None:
        self._since = time.time()

    def from_now(self) -> Self:
        """A second view, which leaves this one's mark alone."""
        view = copy.copy(self)
        view.mark()
        return view

    def entries(self, **fields: object) -> list[Entry]:
        """In order of arrival, filtered by any of Entry's fields: `entries(verb="watch")`."""
        return [
            entry
            for entry in self._tail.read()
            if entry.received >= self._since
            and all(getattr(entry, name) == value for name, value in fields.items())
        ]

    def writes(self, user: str = "tester", *, dry_run: bool = False) -> list[Entry]:
        """Every change that the user attempted, whether or not it succeeded."""
        return self.entries(user=user, is_write=True, dry_run=dry_run)

    def history(self, obj: Obj) -> list[Entry]:
        """The real writes aimed at the object, failed ones and collection deletes included."""
        return [entry for entry in self._whole_history(obj) if entry.received >= self._since]

    def deletes(self, obj: Obj) -> list[Entry]:
        return [entry for entry in self.history(obj) if entry.verb in DELETES]

    def delete_requested(self, obj: Obj) -> Entry:
        """The first DELETE, whatever its answer."""
        return self._first(self.deletes(obj), obj, "was never sent a DELETE")

    def gone(self, obj: Obj) -> Entry:
        """The request that took the object out of storage.

        The log cannot show that for an instance without finalizers that went with its CRD, or
        for a Secret that went when its last finalizer was removed.
        """
        removals = [entry for entry in self.history(obj) if _removed(entry, obj)]
        return self._first(removals, obj, "was not seen to go")

    def finalizer_removed(self, obj: Obj, finalizer: str) -> Entry:
        """The write that removed the finalizer; its `user` says who did."""
        removals, held = [], False
        states = [(e, e.response) for e in self._whole_history(obj) if _shows_object(e)]
        for entry, state in sorted(states, key=_commit_order):
            had, held = held, finalizer in finalizers_of(state)
            if had and not held and entry.received >= self._since:
                removals.append(entry)
        return self._first(removals, obj, f"never lost the finalizer {finalizer}")

    def assert_order(self, *groups: Objs) -> None:
        """Each group was really gone before the first DELETE of anything in the next arrived."""
        for earlier, later in itertools.pairwise(list(flatten(group)) for group in groups):
            if not earlier or not later:
                raise AssertionError("An empty group proves no order")
            last = max(map(self.gone, earlier), key=lambda entry: entry.received)
            first = min(map(self.delete_requested, later), key=lambda entry: entry.received)
            if last.received >= first.received:
                raise AssertionError(f"Deleted too early:\n  {first}\ncame before\n  {last}")

    def _whole_history(self, obj: Obj) -> list[Entry]:
        key = key_of(obj)
        writes = [
            entry
            for entry in self._tail.read()
            if (entry.group, entry.namespace) == (key.group, key.namespace)
            and (entry.name == key.name or _listed(entry, obj))
            and entry.is_write
            and not entry.dry_run
        ]
        # The log knows the plural of a kind whose CRD has gone; discovery knows the rest.
        seen = (e.resource for e in writes if (e.response or {}).get("kind") == key.kind)
        plural = next(seen, None) or self._api.resource(kind_of(obj)).plural
        return [entry for entry in writes if entry.resource == plural]

    def _first(self, entries: list[Entry], obj: Obj, complaint: str) -> Entry:
        if not entries:
            history = "".join(f"\n  {entry}" for entry in self.history(obj)) or " none"
            raise AssertionError(f"{key_of(obj)} {complaint}. Writes to it:{history}")
        return entries[0]


def _listed(entry: Entry, obj: Obj) -> Obj | None:
    """The object as a collection delete found it, just before deleting it."""
    if entry.verb != "deletecollection":
        return None
    if entry.resource == "secrets":
        return obj
    items = (entry.response or {}).get("items") or ()
    return next((i for i in items if i["metadata"]["name"] == obj["metadata"]["name"]), None)


def _shows_object(entry: Entry) -> bool:
    return (
        entry.took_effect
        and entry.subresource in ("", "status", "finalize")
        and "uid" in (entry.response or {}).get("metadata", ())
    )


def _commit_order(change: tuple[Entry, Obj]) -> tuple[int, bool]:
    # The write that completes a deletion repeats the version before it.
    entry, state = change
    return int(state["metadata"]["resourceVersion"]), _removed(entry, state)


def _removed(entry: Entry, obj: Obj) -> bool:
    if not entry.took_effect:
        return False
    if listed := _listed(entry, obj):
        return not finalizers_of(listed) and entry.resource != "pods"
    if not _shows_object(entry):
        return entry.verb == "delete" and entry.response is not None
    state = entry.response
    if entry.resource == "namespaces" and ("spec" not in state or state["spec"].get("finalizers")):
        return False
    return (
        (entry.verb == "delete" or is_terminating(state))
        and not finalizers_of(state)
        and not state["metadata"].get("deletionGracePeriodSeconds")
    )
