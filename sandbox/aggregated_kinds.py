"""What an aggregated API serves: kinds held in memory, and mirrors of stored kinds."""

import builtins
import copy
import itertools
import json
import threading
import uuid
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, field
from datetime import UTC, datetime
from typing import Any, NamedTuple

from sandbox.client import Client
from sandbox.errors import ApiError
from sandbox.objects import Kind, Obj, finalizers_of, is_terminating, ref

SUCCESS = {"apiVersion": "v1", "kind": "Status", "status": "Success"}
_versions = itertools.count(1)


class Caller(NamedTuple):
    user: str
    groups: list[str] | None


@dataclass
class Served(ABC):
    """One resource. `name` is GROUP/VERSION/Kind; `namespace` is "" for none, or for all."""

    name: str
    _: KW_ONLY
    plural: str = ""
    namespaced: bool = True
    verbs: Sequence[str] = ("create", "delete", "get", "list", "patch", "watch")

    def __post_init__(self) -> None:
        self.api_version, _, self.kind = self.name.rpartition("/")
        self.plural = self.plural or f"{self.kind.lower()}s"

    @abstractmethod
    def list(self, namespace: str, selector: str, caller: Caller) -> builtins.list[Obj]: ...

    @abstractmethod
    def get(self, namespace: str, name: str) -> Obj: ...

    @abstractmethod
    def delete(self, namespace: str, name: str, options: Obj, dry_run: bool) -> Obj: ...

    def put(self, obj: Obj, dry_run: bool = False) -> Obj:
        raise ApiError(405, f"{self.plural} cannot be created here")

    def patch(self, namespace: str, name: str, patch: Obj | Sequence[Obj], dry_run: bool) -> Obj:
        raise ApiError(405, f"{self.plural} cannot be patched here")


@dataclass(kw_only=True)
class InMemory(Served):
    """Honours finalizers and preconditions. `objects` is by namespace and name."""

    uids: bool = True
    selectors: bool = True
    objects: dict[tuple[str, str], Obj] = field(default_factory=dict)
    _lock: threading.RLock = field(default_factory=threading.RLock)

    def list(self, namespace: str, selector: str, caller: Caller) -> builtins.list[Obj]:
        return [
            obj
            for (home, _), obj in self.objects.copy().items()
            if namespace in ("", home) and (not self.selectors or _matches(obj, selector))
        ]

    def get(self, namespace: str, name: str) -> Obj:
        if not (obj := self.objects.get((namespace, name))):
            raise ApiError(404, f'{self.plural} "{name}" not found')
        return obj

    def put(self, obj: Obj, dry_run: bool = False) -> Obj:
        meta = obj["metadata"]
        born = {"creationTimestamp": _now()} | ({"uid": str(uuid.uuid4())} if self.uids else {})
        with self._lock:
            old = self.objects.get((meta.get("namespace", ""), meta["name"]), {"metadata": born})
            return self._store(_merged(old, obj), dry_run)

    def patch(self, namespace: str, name: str, patch: Obj | Sequence[Obj], dry_run: bool) -> Obj:
        with self._lock:
            old = self.get(namespace, name)
            new = _merged(old, patch) if isinstance(patch, dict) else _edited(old, patch)
            _require(old, new["metadata"])
            return self._store(new, dry_run)

    def delete(self, namespace: str, name: str, options: Obj, dry_run: bool) -> Obj:
        with self._lock:
            obj = self.get(namespace, name)
            _require(obj, options.get("preconditions") or {})
            if not is_terminating(obj):
                mark = {"metadata": {"deletionTimestamp": _now()}}
                obj = self._store(_merged(obj, mark), dry_run)
        return obj if finalizers_of(obj) else SUCCESS

    def _store(self, obj: Obj, dry_run: bool) -> Obj:
        obj = obj | {"metadata": obj["metadata"] | {"resourceVersion": str(next(_versions))}}
        key = obj["metadata"].get("namespace", ""), obj["metadata"]["name"]
        if not dry_run and is_terminating(obj) and not finalizers_of(obj):
            del self.objects[key]
        elif not dry_run:
            self.objects[key] = obj
        return obj


@dataclass(kw_only=True)
class Mirror(Served):
    """A second face of the kind `stored`, on which `client` acts with its own rights.

    A delete is answered with success even while the stored object is still terminating.
    """

    client: Client
    stored: Kind
    same_uid: bool = True

    def list(self, namespace: str, selector: str, caller: Caller) -> builtins.list[Obj]:
        found = self.client.list(self.stored, namespace, labels=selector)
        return [self._shown(obj) for obj in found]

    def get(self, namespace: str, name: str) -> Obj:
        return self._shown(self._find(namespace, name))

    def put(self, obj: Obj, dry_run: bool = False) -> Obj:
        stored = obj | ref(self.stored, "") | {"metadata": obj["metadata"]}
        return obj if dry_run else self._shown(self.client.apply(stored))

    def patch(self, namespace: str, name: str, patch: Obj | Sequence[Obj], dry_run: bool) -> Obj:
        obj = self._find(namespace, name)
        return self._shown(obj if dry_run else self.client.patch(obj, self._inward(patch, obj)))

    def delete(self, namespace: str, name: str, options: Obj, dry_run: bool) -> Obj:
        obj, api = self._find(namespace, name), self.client.api
        options = options | ({"dryRun": ["All"]} if dry_run else {})
        api.request("DELETE", api.path(obj), self._inward(options, obj))
        return SUCCESS

    def _find(self, namespace: str, name: str) -> Obj:
        if not (obj := self.client.get(ref(self.stored, name, namespace))):
            raise ApiError(404, f'{self.plural} "{name}" not found')
        return obj

    def _uid(self, stored: Obj) -> str:
        uid: str = stored["metadata"]["uid"]
        return uid if self.same_uid else str(uuid.uuid5(uuid.NAMESPACE_OID, uid))

    def _shown(self, stored: Obj) -> Obj:
        face = {"apiVersion": self.api_version, "kind": self.kind}
        return stored | face | {"metadata": stored["metadata"] | {"uid": self._uid(stored)}}

    def _inward(self, body: object, stored: Obj) -> Any:
        return json.loads(json.dumps(body).replace(self._uid(stored), stored["metadata"]["uid"]))


def _now() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def _require(obj: Obj, expected: Obj) -> None:
    for name in ("uid", "resourceVersion"):
        if expected.get(name) not in (None, obj["metadata"].get(name, "")):
            raise ApiError(409, f"Precondition failed: the object has another {name}")


def _matches(obj: Obj, selector: str) -> bool:
    """Knows `key`, `!key`, `key=value` and `key!=value`."""
    labels = obj["metadata"].get("labels", {})

    def holds(term: str) -> bool:
        if "(" in term:
            raise ApiError(400, f"The stand-in cannot read the selector {selector!r}")
        key, equals, value = term.replace("==", "=").partition("=")
        found = labels.get(key.strip("!")) == value if equals else key.strip("!") in labels
        return bool(found != ("!" in key))

    return all(holds(term) for term in selector.split(",") if term)


def _merged(target: Any, patch: Any) -> Any:
    if not isinstance(patch, dict):
        return patch
    base = target if isinstance(target, dict) else {}
    merged = base | {key: _merged(base.get(key), value) for key, value in patch.items()}
    return {key: value for key, value in merged.items() if value is not None}


def _edited(obj: Obj, operations: Sequence[Obj]) -> Obj:
    """Applies a JSON Patch of `test`, `remove`, `replace`, and `add` to a map."""
    obj = copy.deepcopy(obj)
    for operation in operations:
        holder: Any = None
        key: Any = None
        try:
            for step in operation["path"].split("/")[1:]:
                holder = obj if holder is None else holder[key]
                name = step.replace("~1", "/").replace("~0", "~")
                key = int(name) if isinstance(holder, list) else name
            if operation["op"] == "remove":
                del holder[key]
            elif operation["op"] != "test":
                holder[key] = operation["value"]
            elif holder[key] != operation["value"]:
                raise ValueError(operation)
        except (LookupError, ValueError) as error:
            raise ApiError(422, f"The patch does not apply: {error}") from error
    return obj
