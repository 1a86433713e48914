"""Events as JSON, one to a line."""

import re

import msgspec

from teardown.model.actions import unseal_nothing
from teardown.model.events import Event
from teardown.views.text import Output

SCHEMA_VERSION = 1

_encode = msgspec.json.Encoder(enc_hook=unseal_nothing).encode
_BEYOND_ASCII = re.compile("[\x7f-\uffff]")


def to_json(value: object) -> str:
    """Escapes more than JSON requires, since a terminal acts on some of those characters."""
    return _BEYOND_ASCII.sub(lambda match: f"\\u{ord(match[0]):04x}", _encode(value).decode())


class JsonView:
    def __init__(self, output: Output) -> None:
        self._output = output

    def show(self, event: Event) -> None:
        self._output.write(f'{{"schema":{SCHEMA_VERSION},{to_json(event)[1:]}\n')
