"""Reads what controllers have said in Events."""

from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from teardown.diagnose import refusals
from teardown.model import kinds
from teardown.model.causes import Cause
from teardown.model.objects import Obj, by_ref
from teardown.model.refs import Ref
from teardown.model.snapshot import Listing, Snapshot

MOST_EVENTS = 3


def warnings_about(snapshot: Snapshot, obj: Obj) -> list[str]:
    """What controllers have said about an object, newest last."""
    fields = f"involvedObject.uid={obj.uid},type=Warning"
    if snapshot.catalog.get(kinds.EVENT):
        snapshot.ask(Listing(kinds.EVENT, obj.ref.namespace, True, fields))
    events = [e for e in snapshot.known(kinds.EVENT) if e.field("involvedObject", "uid") == obj.uid]
    events.sort(key=lambda e: (e.field("lastTimestamp") or e.field("eventTime") or "", e.ref))
    texts = dict.fromkeys(f"Event {e.field('reason')}: {e.field('message')}" for e in events)
    return list(texts)[-MOST_EVENTS:]


def refused_creations(snapshot: Snapshot, obj: Obj, namespaces: Iterable[str]) -> Iterator[Cause]:
    """Pods that could not be made since the deletion began, as a cleanup Job's may not be."""
    for namespace in sorted(set(namespaces) - {""}) if snapshot.catalog.get(kinds.EVENT) else ():
        snapshot.ask(Listing(kinds.EVENT, namespace, True, "reason=FailedCreate"))
        for event in by_ref(snapshot.known(kinds.EVENT, namespace)):
            is_job = event.field("involvedObject", "kind") == "Job"
            is_since = event.created >= (obj.deletion or snapshot.now)
            message = event.field("message") or ""
            if is_job and is_since and refusals.is_refusal(message):
                job = Ref(*kinds.JOB, namespace, event.field("involvedObject", "name") or "")
                cause = refusals.traced(snapshot, job, message)
                summary = f"{job}, which may be its cleanup, cannot make a Pod: {cause.summary}"
                yield replace(cause, summary=summary, outside=False)
                break
