"""A plan as a document for other programs."""

from collections.abc import Callable

import msgspec
import yaml

from teardown.model.plan import SavedPlan
from teardown.views.jsonl import to_json


def _json(saved: SavedPlan) -> str:
    return msgspec.json.format(to_json(saved)) + "\n"


def _yaml(saved: SavedPlan) -> str:
    return yaml.dump(msgspec.json.decode(to_json(saved)), Dumper=yaml.CSafeDumper, sort_keys=False)


FORMATS: dict[str, Callable[[SavedPlan], str]] = {"json": _json, "yaml": _yaml}
