"""Command-line options that the lower layers read."""

from msgspec import Struct


class ConnectionFlags(Struct, frozen=True):
    """Each means what it means in kubectl."""

    kubeconfig: str | None = None
    context: str | None = None
    namespace: str | None = None
    as_user: str | None = None
    as_groups: tuple[str, ...] = ()
    request_timeout: float = 40.0
