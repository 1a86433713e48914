"""What the API server is told to record, and how its records are read."""

import threading
import time
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs, urlsplit

import msgspec

from sandbox.objects import Obj

_READS = ["get", "list", "watch"]
DELETES = ["delete", "deletecollection"]
_REVIEW_GROUPS = ["authentication.k8s.io", "authorization.k8s.io"]
_SECRETS = [{"group": "", "resources": ["secrets"]}]
_CONTROL_PLANE = ["system:apiserver", "system:kube-controller-manager"]
_IN_FLIGHT_PATIENCE = 2.0

POLICY = {
    "apiVersion": "audit.k8s.io/v1",
    "kind": "Policy",
    "omitManagedFields": True,
    "rules": [
        {"level": "None", "verbs": _READS, "users": [*_CONTROL_PLANE, "admin", "kubelet"]},
        {"level": "Metadata", "verbs": _READS, "omitStages": ["RequestReceived"]},
        {
            "level": "None",
            "users": _CONTROL_PLANE,
            "resources": [{"group": g, "resources": ["events"]} for g in ("", "events.k8s.io")],
        },
        {"level": "Request", "verbs": DELETES, "resources": _SECRETS},
        {
            "level": "Metadata",
            "resources": [
                *_SECRETS,
                {"group": "", "resources": ["serviceaccounts/token"]},
                {"group": "authentication.k8s.io"},
            ],
        },
        {"level": "RequestResponse"},
    ],
}


@dataclass(frozen=True)
class Entry:
    """One request. `code` is 0 if it was never answered; times are seconds since the epoch."""

    received: float
    user: str
    verb: str
    resource: str
    namespace: str
    name: str
    code: int
    dry_run: bool
    subresource: str
    agent: str = field(repr=False)
    group: str = field(repr=False)
    uri: str = field(repr=False)
    completed: float = field(repr=False)
    # The bodies of writes. Of a Secret, only the options of a delete are recorded.
    request: Any = field(repr=False)
    response: Any = field(repr=False)

    @property
    def is_write(self) -> bool:
        return self.verb not in _READS and self.group not in _REVIEW_GROUPS

    @property
    def took_effect(self) -> bool:
        return self.is_write and not self.dry_run and 200 <= self.code < 300


def _parse(event: Obj) -> Entry:
    target: Obj = event.get("objectRef", {})
    status: Obj = event.get("responseStatus", {})
    request = event.get("requestObject")
    # A delete's body, when it has one, overrides its query string.
    query = parse_qs(urlsplit(event["requestURI"]).query)
    options: Obj = request if request and event["verb"] in DELETES else query
    resource = target.get("resource", "")
    succeeded = {"kind": "Status"} if status.get("status") == "Success" else None
    return Entry(
        received=datetime.fromisoformat(event["requestReceivedTimestamp"]).timestamp(),
        completed=datetime.fromisoformat(event["stageTimestamp"]).timestamp(),
        user=(event.get("impersonatedUser") or event["user"]).get("username", ""),
        agent=event.get("userAgent", ""),
        verb=event["verb"],
        group=target.get("apiGroup", ""),
        resource=resource,
        subresource=target.get("subresource", ""),
        namespace="" if resource == "namespaces" else target.get("namespace", ""),
        name=target.get("name", ""),
        code=status.get("code", 0),
        dry_run=bool(options.get("dryRun")),
        uri=event["requestURI"],
        request=request,
        response=event.get("responseObject", succeeded),
    )


class Tail:
    """Reads the log from an offset as it grows, keeping each request's latest stage."""

    def __init__(self, path: Path, offset: int) -> None:
        self._path, self._offset = path, offset
        self._entries: dict[str, Entry] = {}
        self._in_flight: set[str] = set()
        self._lock = threading.Lock()

    def read(self) -> list[Entry]:
        """Waits for writes in flight, whose effect the caller may have seen already."""
        with self._lock:
            self._advance()
            awaited = set(self._in_flight)
            deadline = time.monotonic() + _IN_FLIGHT_PATIENCE
            while awaited & self._in_flight and time.monotonic() < deadline:
                time.sleep(0.005)
                self._advance()
            self._in_flight -= awaited
            return sorted(self._entries.values(), key=lambda entry: entry.received)

    def _advance(self) -> None:
        with self._path.open("rb") as log:
            log.seek(self._offset)
            for line in log:
                if not line.endswith(b"\n"):
                    break
                self._offset += len(line)
                # An offset can fall inside a line that was being written.
                if line.startswith(b'{"kind":"Event","apiVersion":"audit.k8s.io'):
                    self._record(msgspec.json.decode(line))

    def _record(self, event: Obj) -> None:
        self._entries[event["auditID"]] = _parse(event)
        if event["stage"] == "RequestReceived":
            self._in_flight.add(event["auditID"])
        else:
            self._in_flight.discard(event["auditID"])
