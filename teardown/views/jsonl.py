"""Events as JSON, one to a line."""

import json
import time
from typing import Any

import msgspec

from teardown.model.actions import unseal_nothing
from teardown.model.events import Event
from teardown.views.view import Setting

SCHEMA_VERSION = 1


def to_data(value: object) -> Any:
    return msgspec.to_builtins(value, enc_hook=unseal_nothing)


def to_json(data: object, indent: int | None = None) -> str:
    """Pure ASCII, so that neither a terminal nor a locale matters. A CI runner obeys `##[`."""
    text = json.dumps(data, indent=indent, separators=None if indent else (",", ":"))
    return text.replace("##", r"\u0023\u0023") + "\n"


def event_line(event: Event) -> str:
    return to_json({"schema": SCHEMA_VERSION, "time": round(time.time(), 3), **to_data(event)})


class JsonView:
    """Prints each event to stdout as a line of JSON."""

    def __init__(self, setting: Setting) -> None:
        self._output = setting.results

    def show(self, event: Event) -> None:
        self._output.write(event_line(event))
