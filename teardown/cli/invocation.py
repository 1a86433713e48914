"""Turns option values into a request."""

import os
import re
from pathlib import Path
from typing import Any, TypeVar

from msgspec import Struct

from teardown.cluster.connection import Connection
from teardown.model.conventions import NEVER_FORCED
from teardown.model.errors import BadInput, Refused
from teardown.model.request import ConnectionFlags, Options, Targets
from teardown.recipes.loader import load
from teardown.recipes.shipped import shipped_files
from teardown.targets.manifests import read_paths
from teardown.targets.names import split_name

Values = dict[str, Any]
S = TypeVar("S", bound=Struct)

TARGETS = ("names", "files", "selectors", "api_groups", "releases", "operators", "apps", "recipes")
# Secrets and ConfigMaps are often named after the file that they hold.
_FILE_NAME = re.compile(r"(?!(cm|configmaps?|secrets?)/)\w+/.*\.(plan|json|ya?ml)", re.IGNORECASE)


def _build(struct: type[S], values: Values) -> S:
    fields = (name for name in struct.__struct_fields__ if values.get(name) is not None)
    return struct(**{name: values[name] for name in fields})


def connection_flags(values: Values) -> ConnectionFlags:
    return _build(ConnectionFlags, values)


def connection_words(values: Values) -> list[str]:
    """The flags that aim a suggested command at the same cluster, as the same user."""
    flags = {"--kubeconfig": "kubeconfig", "--context": "context", "--as": "as_user"}
    pairs = [(flag, values[name]) for flag, name in flags.items() if values.get(name)]
    pairs += (("--as-group", group) for group in values.get("as_groups") or ())
    return [word for pair in pairs for word in pair]


def read_options(values: Values) -> Options:
    if barred := NEVER_FORCED.intersection(values["force_finalizers"]):
        raise BadInput(
            f"The finalizer {min(barred)} is never forced, since that leaves objects behind in "
            "etcd. `teardown why` shows what it is waiting for."
        )
    return _build(Options, values)


def read_targets(values: Values) -> Targets:
    """Reads every input file, so that a bad one stops the command before it contacts anything."""
    if not any(values[name] for name in TARGETS):
        raise BadInput(
            "Say what to remove: KIND/NAME, -f, -l, --api-group, --release, --operator, --app "
            "or --recipe. A namespace is named as ns/NAME; -n only says where to look."
        )
    if values["all_namespaces"] and not values["selectors"]:
        raise BadInput("-A applies only to -l. Leave it out, or add a selector.")
    if len(selectors := dict.fromkeys(values["selectors"])) > 1:
        raise BadInput(
            f"Give -l once. For objects that match them all, write -l '{','.join(selectors)}'."
        )
    for name in values["names"]:
        _check_is_no_file(name, beside_files=bool(values["files"]))
        split_name(name)
    files = {text: load(Path(text)) for text in values["recipes"] if _is_file(text)}
    read = {
        "listed": tuple(read_paths(values["files"], values["recursive"]))
        if values["files"]
        else (),
        "recipes": tuple(files[text].name if text in files else text for text in values["recipes"]),
        "user_recipes": tuple(files.values()),
        "recipe_files": tuple(files),
        "namespace_given": bool(values["namespace"]),
    }
    return _build(Targets, values | read)


def check_helm_environment(values: Values, connection: Connection) -> None:
    """Helm obeys these variables, so its user may mean another release of the same name."""
    needs_namespace = any("/" not in name for name in values["releases"])
    settings = (
        ("HELM_NAMESPACE", connection.namespace, "-n", values["namespace"] or not needs_namespace),
        ("HELM_KUBECONTEXT", connection.context, "--context", values["context"]),
        ("HELM_KUBEAPISERVER", connection.server, "--context", values["context"]),
    )
    for variable, used, flag, is_given in settings if values["releases"] else ():
        if not is_given and (meant := os.environ.get(variable) or used).rstrip("/") != used:
            raise Refused(
                f"{variable} says {meant}, but teardown would use {used}. "
                f"Say which with {flag}. Nothing was changed."
            )


def _check_is_no_file(name: str, *, beside_files: bool) -> None:
    """`deploy/web.yaml` would pass for a Deployment that has gone already."""
    if os.path.isfile(name) or (beside_files and os.path.isdir(name)):  # noqa: PTH112, PTH113
        raise BadInput(
            f"{name} is a path. Each manifest takes a -f of its own, "
            "and a saved plan is given to `apply` alone."
        )
    if "/" not in name:
        raise BadInput(f"'{name}' is neither KIND/NAME, such as deploy/web, nor a file.")
    if _FILE_NAME.fullmatch(name):
        raise BadInput(
            f"There is no file {name}. If you mean an object, name its kind in full, "
            "as in deployments.apps/NAME."
        )


def _is_file(recipe: str) -> bool:
    return recipe not in shipped_files() and (
        "." in recipe or "/" in recipe or Path(recipe).is_file()
    )
