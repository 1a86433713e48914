"""The JSON Schema of all that `-o json` prints. Running this module prints it."""

import json
from typing import Any, get_args

import msgspec

from teardown.model.events import Event
from teardown.model.plan import FORMAT, KIND, SavedPlan
from teardown.views.jsonl import SCHEMA_VERSION


def schema() -> dict[str, Any]:
    (event, saved), parts = msgspec.json.schema_components(
        # The hook is asked only about `Sealed`, which is always written as null.
        (Event, SavedPlan),
        schema_hook=lambda _: {"type": "null"},
    )
    for struct in _structs(msgspec.inspect.multi_type_info((Event, SavedPlan)), set()):
        if not struct.__struct_config__.omit_defaults:
            part = parts[struct.__name__]
            part["required"] = list(part["properties"])
    parts["SavedPlan"]["properties"] |= {"kind": {"const": KIND}, "format": {"const": FORMAT}}
    stamp = {
        "schema": {"const": SCHEMA_VERSION},
        "time": {"type": "number", "description": "seconds since the Unix epoch"},
    }
    for kind in get_args(Event):
        part = parts[kind.__name__]
        part["properties"] = stamp | part["properties"]
        part["required"] = [*stamp, *part["required"]]
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "teardown's JSON output",
        "description": "One line of `apply` or `why`, or the whole document of `plan`.",
        "anyOf": [{"anyOf": event["anyOf"]}, saved],
        "$defs": parts,
    }


def _structs(info: Any, seen: set[Any]) -> set[Any]:
    """Every struct that a description of types mentions."""
    if isinstance(info, msgspec.inspect.StructType):
        if info.cls not in seen:
            seen.add(info.cls)
            _structs(info.fields, seen)
    elif isinstance(info, msgspec.Struct):
        _structs(msgspec.structs.astuple(info), seen)
    elif isinstance(info, tuple):
        for element in info:
            _structs(element, seen)
    return seen


if __name__ == "__main__":
    print(json.dumps(schema(), indent=2))
