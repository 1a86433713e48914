"""The JSON Schema of all that `-o json` prints. Running this module prints it."""

import json
from typing import Any, get_args

import msgspec

from teardown.model.events import Event
from teardown.model.plan import FORMAT, KIND, SavedPlan
from teardown.model.recipe import Recipe
from teardown.views.jsonl import SCHEMA_VERSION


def schema() -> dict[str, Any]:
    (event, saved), parts = msgspec.json.schema_components(
        # The hook is asked only about `Sealed`, which is always written as null.
        (Event, SavedPlan),
        schema_hook=lambda _: {"type": "null"},
    )
    # Only recipes and their selectors leave out fields that have their default.
    _, recipe_parts = msgspec.json.schema_components([Recipe])
    for name, part in parts.items():
        if "properties" in part and name not in recipe_parts:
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


if __name__ == "__main__":
    print(json.dumps(schema(), indent=2))
