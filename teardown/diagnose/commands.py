"""Commands to suggest, word by word, and the causes that are little more. Views do the quoting."""

from teardown.model import words
from teardown.model.causes import Cause, Code
from teardown.model.objects import Obj
from teardown.model.refs import Ref
from teardown.model.snapshot import Snapshot


def _address(snapshot: Snapshot, ref: Ref) -> tuple[str, ...]:
    return snapshot.catalog.argument(ref), *(("-n", ref.namespace) if ref.namespace else ())


def apply(snapshot: Snapshot, ref: Ref, *flags: str) -> tuple[str, ...]:
    return "teardown", "apply", *_address(snapshot, ref), *flags


def kubectl(snapshot: Snapshot, verb: str, ref: Ref, *flags: str) -> tuple[str, ...]:
    return "kubectl", verb, *_address(snapshot, ref), *flags


def came_back(snapshot: Snapshot, obj: Obj) -> Cause:
    writers = words.some(writer.manager for writer in obj.writers) or "an unnamed client"
    owners = "".join(f", for {owner.kind} {owner.name}" for owner in obj.owners[:1])
    return Cause(
        Code.RECREATED,
        f"{obj.ref} came back, written by {writers}{owners}. Stop that writer, then run again.",
        obj.ref,
        fix=kubectl(snapshot, "get", obj.ref, "-o", "yaml", "--show-managed-fields"),
    )
