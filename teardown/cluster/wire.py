"""Decodes the API server's JSON into objects, keeping little more than planning needs."""

import re
from datetime import datetime
from functools import lru_cache
from sys import intern
from types import MappingProxyType
from typing import Generic, TypeVar

from msgspec import Raw, Struct, field, json

from teardown.model.kinds import CONFIG_MAP, CRD, SECRET, Kind
from teardown.model.objects import Json, Obj, Owner, Writer
from teardown.model.refs import Ref

T = TypeVar("T")

_FINALIZERS = re.compile(rb'"f:finalizers":\s*\{((?:[^{}]|\{\})*)\}')
_FINALIZER = re.compile(rb'"v:\\"([^"\\]+)\\""')
# These hold a copy of the whole object, secret values included.
_COPIES = ("kubectl.kubernetes.io/last-applied-configuration", "kapp.k14s.io/original")
_NOTHING: MappingProxyType[str, str] = MappingProxyType({})


class _OwnerReference(Struct, rename="camel", gc=False):
    api_version: str
    kind: str
    name: str
    uid: str
    controller: bool | None = None


class _ManagedFields(Struct, gc=False):
    manager: str = ""
    subresource: str = ""
    fields: Raw = field(name="fieldsV1", default=Raw())


class Metadata(Struct, rename="camel", gc=False):
    name: str = ""
    namespace: str = ""
    uid: str = ""
    resource_version: str = ""
    labels: dict[str, str] | None = None
    annotations: dict[str, str] | None = None
    owner_references: tuple[_OwnerReference, ...] | None = None
    finalizers: tuple[str, ...] | None = None
    creation_timestamp: datetime | None = None
    deletion_timestamp: datetime | None = None
    managed_fields: tuple[_ManagedFields, ...] | None = None


class Partial(Struct, gc=False):
    kind: str = ""
    metadata: Metadata = field(default_factory=Metadata)


class ListMetadata(Struct, rename="camel"):
    resource_version: str = ""
    next_page: str = field(name="continue", default="")


class Page(Struct, Generic[T]):
    metadata: ListMetadata = field(default_factory=ListMetadata)
    items: list[T] | None = None


class WatchEvent(Struct, gc=False):
    type: str
    object: Raw


decode_partial = json.Decoder(Partial).decode
decode_event = json.Decoder(WatchEvent).decode
_decode_partial_page = json.Decoder(Page[Partial]).decode
_decode_raw_page = json.Decoder(Page[Raw]).decode
_decode_fields = json.Decoder(dict[str, Raw]).decode


def holds_secrets(kind: Kind) -> bool:
    """No snapshot keeps the bodies of these kinds."""
    return kind.gk in (SECRET, CONFIG_MAP)


def decode_metadata_page(kind: Kind, data: bytes) -> tuple[list[Obj], ListMetadata]:
    page = _decode_partial_page(data)
    return [to_object(kind, item.metadata) for item in page.items or ()], page.metadata


def decode_page(kind: Kind, data: bytes) -> tuple[list[Obj], ListMetadata]:
    page = _decode_raw_page(data)
    return [decode_object(kind, item) for item in page.items or ()], page.metadata


def decode_documents(kind: Kind, data: bytes) -> tuple[list[Json], ListMetadata]:
    page = json.decode(data, type=Page[Json])
    # Items of a list omit these.
    header = {"apiVersion": kind.api_version, "kind": kind.kind.partition("/")[0]}
    return [header | item for item in page.items or ()], page.metadata


def decode_object(kind: Kind, data: bytes | Raw) -> Obj:
    fields = _decode_fields(data)
    obj = to_object(kind, json.decode(fields.pop("metadata"), type=Metadata))
    # Such a kind is asked for without its data, but a proxy may send that all the same.
    obj.body = {} if holds_secrets(kind) else {k: json.decode(v) for k, v in fields.items()}
    if kind.gk == CRD:
        _drop_schemas(obj.body)
    return obj


def _drop_schemas(crd: Json) -> None:
    for version in crd["spec"]["versions"]:
        version.pop("schema", None)


def to_object(kind: Kind, meta: Metadata) -> Obj:
    if meta.annotations:
        for key in _COPIES:
            meta.annotations.pop(key, None)
    owners = tuple(
        Owner(
            intern(ref.api_version.rpartition("/")[0]),
            intern(ref.kind),
            ref.name,
            ref.uid,
            bool(ref.controller),
        )
        for ref in meta.owner_references or ()
    )
    return Obj(
        Ref(kind.group, kind.kind, intern(meta.namespace), meta.name),
        meta.uid,
        meta.resource_version,
        meta.labels or _NOTHING,
        meta.annotations or _NOTHING,
        owners,
        meta.finalizers or (),
        meta.deletion_timestamp.timestamp() if meta.deletion_timestamp else None,
        _writers(meta),
        created=meta.creation_timestamp.timestamp() if meta.creation_timestamp else 0,
    )


def _writers(meta: Metadata) -> tuple[Writer, ...]:
    """Those that wrote only a subresource are left out, unless they added a finalizer by it."""
    entries = (
        (entry.manager, added)
        for entry in meta.managed_fields or ()
        if (added := _finalizers_in(entry.fields) if meta.finalizers else ())
        or not entry.subresource
    )
    return _shared_writers(tuple(entries))


def _finalizers_in(fields: Raw) -> tuple[str, ...]:
    section = _FINALIZERS.search(bytes(fields))
    return tuple(name.decode() for name in _FINALIZER.findall(section[1])) if section else ()


@lru_cache(maxsize=4096)
def _shared_writers(entries: tuple[tuple[str, tuple[str, ...]], ...]) -> tuple[Writer, ...]:
    """Most objects of a kind have the same writers, so they can share one tuple."""
    return tuple(Writer(*entry) for entry in entries)
