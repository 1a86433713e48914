"""Reads and merges kubeconfig files as kubectl does. Completion imports this: keep it light."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Literal, TypeVar

import msgspec
from msgspec import Struct, field

from teardown.model.errors import BadInput
from teardown.parsing.documents import load_document
from teardown.parsing.nodes import MAX_BYTES

T = TypeVar("T")

_LONGEST_PATH_SHOWN = 200


class Extension(Struct):
    name: str = ""
    extension: Any = None


class Cluster(Struct, rename="kebab"):
    server: str = ""
    certificate_authority: str = ""
    certificate_authority_data: str = ""
    insecure_skip_tls_verify: bool = False
    tls_server_name: str = ""
    proxy_url: str = ""
    extensions: tuple[Extension, ...] = ()


class Variable(Struct):
    name: str
    value: str = ""


class Plugin(Struct, rename="camel"):
    command: str = ""
    api_version: str = ""
    args: tuple[str, ...] = ()
    env: tuple[Variable, ...] = ()
    install_hint: str = ""
    provide_cluster_info: bool = False
    interactive_mode: Literal["", "Never", "IfAvailable", "Always"] = ""


class AuthProvider(Struct):
    name: str = ""
    config: dict[str, str] = {}


class User(Struct, rename="kebab"):
    token: str = ""
    token_file: str = field(default="", name="tokenFile")
    username: str = ""
    password: str = ""
    client_certificate: str = ""
    client_certificate_data: str = ""
    client_key: str = ""
    client_key_data: str = ""
    plugin: Plugin | None = field(default=None, name="exec")
    auth_provider: AuthProvider | None = None
    as_user: str = field(default="", name="as")
    as_uid: str = ""
    as_groups: tuple[str, ...] = ()
    as_user_extra: dict[str, tuple[str, ...]] = {}


class Context(Struct):
    cluster: str = ""
    user: str = ""
    namespace: str = ""


class _Named(Struct):
    name: str = ""
    cluster: Cluster = field(default_factory=Cluster)
    user: User = field(default_factory=User)
    context: Context = field(default_factory=Context)


class _File(Struct, rename="kebab"):
    kind: str = "Config"
    current_context: str = ""
    clusters: tuple[_Named, ...] = ()
    users: tuple[_Named, ...] = ()
    contexts: tuple[_Named, ...] = ()


class Kubeconfig(Struct):
    """All the files as one, with their paths made absolute."""

    current_context: str = ""
    clusters: dict[str, Cluster] = {}
    users: dict[str, User] = {}
    contexts: dict[str, Context] = {}


def context_names(kubeconfig: str | None) -> list[str]:
    """For shell completion, which has nowhere to report an error."""
    try:
        return sorted(load(kubeconfig).contexts)
    except BadInput:
        return []


def search_path(explicit: str | None) -> list[Path]:
    if explicit:
        return [Path(explicit)]
    if listed := os.environ.get("KUBECONFIG"):
        return [Path(path) for path in dict.fromkeys(listed.split(os.pathsep)) if path]
    # Path.home() raises in a container whose user has no home.
    return [Path(os.path.expanduser("~/.kube/config"))]  # noqa: PTH111


def shown(path: object) -> str:
    """A kubeconfig or key that was given in place of its path must not be echoed."""
    text = str(path)
    if len(text) < _LONGEST_PATH_SHOWN and "\n" not in text and not text.startswith("{"):
        return text
    return "(not shown: this looks like a file's contents, where its path belongs)"


def load(explicit: str | None) -> Kubeconfig:
    """The first file to set the current context, or to define a name, wins."""
    merged = Kubeconfig()
    for path in search_path(explicit):
        file = _read(path, required=bool(explicit))
        for named in (*file.clusters, *file.users):
            _anchor_paths(named.cluster, named.user, path.absolute().parent)
        merged.current_context = merged.current_context or file.current_context
        _add(merged.clusters, ((named.name, named.cluster) for named in file.clusters), path)
        _add(merged.users, ((named.name, named.user) for named in file.users), path)
        _add(merged.contexts, ((named.name, named.context) for named in file.contexts), path)
    return merged


def _read(path: Path, *, required: bool) -> _File:
    try:
        with path.open("rb") as stream:
            data = stream.read(MAX_BYTES + 1)
    except OSError as error:
        if isinstance(error, FileNotFoundError) and not required:
            return _File()
        raise BadInput(f"cannot read the kubeconfig {shown(path)}: {error.strerror}") from None
    document = load_document(data, str(path), last_key_wins=True)
    try:
        file = msgspec.convert(_without_nulls(document or {}), _File)
    except msgspec.ValidationError as error:
        raise BadInput(f"{path} is not a valid kubeconfig: {error}") from None
    if file.kind not in ("Config", ""):
        raise BadInput(f"{path} is not a kubeconfig: its kind is not Config")
    return file


def _without_nulls(value: Any) -> Any:
    """kubectl writes null for an empty field, and reads any null as absent."""
    if isinstance(value, dict):
        return {key: _without_nulls(item) for key, item in value.items() if item is not None}
    if isinstance(value, list):
        return [_without_nulls(item) for item in value if item is not None]
    return value


def _anchor_paths(cluster: Cluster, user: User, folder: Path) -> None:
    def anchored(path: str) -> str:
        return path and str(folder / path)

    cluster.certificate_authority = anchored(cluster.certificate_authority)
    user.client_certificate = anchored(user.client_certificate)
    user.client_key = anchored(user.client_key)
    user.token_file = anchored(user.token_file)
    # A bare command is looked up in PATH.
    if user.plugin and os.sep in user.plugin.command:
        user.plugin.command = anchored(user.plugin.command)


def _add(merged: dict[str, T], entries: Iterable[tuple[str, T]], path: Path) -> None:
    seen = set()
    for name, entry in entries:
        if name in seen:
            what = type(entry).__name__.lower()
            raise BadInput(f"{path} defines the {what} {name!r} twice; remove or rename one")
        seen.add(name)
        merged.setdefault(name, entry)
