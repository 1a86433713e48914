"""Commands to suggest, word by word. Views do the quoting."""

from teardown.model.refs import Ref
from teardown.model.snapshot import Snapshot


def _address(snapshot: Snapshot, ref: Ref) -> tuple[str, ...]:
    return snapshot.catalog.argument(ref), *(("-n", ref.namespace) if ref.namespace else ())


def apply(snapshot: Snapshot, ref: Ref, *flags: str) -> tuple[str, ...]:
    return "teardown", "apply", *_address(snapshot, ref), *flags


def kubectl(snapshot: Snapshot, verb: str, ref: Ref, *flags: str) -> tuple[str, ...]:
    return "kubectl", verb, *_address(snapshot, ref), *flags
