"""A plan as a document for other programs."""

import re
from collections.abc import Callable
from pkgutil import resolve_name

import yaml

from teardown.model.plan import SavedPlan
from teardown.views.jsonl import to_data, to_json

FORMATS = {
    "json": "documents:as_json",
    "yaml": "documents:as_yaml",
    "dot": "graph:as_dot",
    "mermaid": "graph:as_mermaid",
}
# A folded line could begin with what a CI runner obeys.
_UNFOLDED = 2**30
# Other text is quoted: it may need escapes, or be a number to some readers, as 1e3 is.
_BARE = re.compile(r"[A-Za-z][\w ./-]+", re.ASCII)


def render(saved: SavedPlan, name: str) -> str:
    renderer: Callable[[SavedPlan], str] = resolve_name(f"teardown.views.{FORMATS[name]}")
    return renderer(saved)


def as_json(saved: SavedPlan) -> str:
    return to_json(to_data(saved), indent=2)


class _Dumper(yaml.CSafeDumper):
    """Writes YAML with no aliases, and quotes text that a reader could misread."""

    def ignore_aliases(self, data: object) -> bool:
        return True

    def represent_text(self, text: str) -> yaml.ScalarNode:
        style = None if _BARE.fullmatch(text) else '"'
        whole = text.encode(errors="replace").decode()
        return self.represent_scalar("tag:yaml.org,2002:str", whole, style)


_Dumper.add_representer(str, _Dumper.represent_text)


def as_yaml(saved: SavedPlan) -> str:
    text = yaml.dump(to_data(saved), Dumper=_Dumper, sort_keys=False, width=_UNFOLDED)
    return text.replace("##", r"\x23\x23")
