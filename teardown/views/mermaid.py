"""A plan as a Mermaid flowchart."""

import re

from teardown.model.plan import SavedPlan
from teardown.views.graph import COLOURS, Box, Graph

# A label may hold HTML, Markdown, icons, maths and directives, so few characters are left as is.
_SPECIAL = re.compile(r"[^A-Za-z0-9 ,./+-]")
# Even after decoding, it makes a line break of \n and an icon of fa:fa-car, unless they are split.
_SEAMS = re.compile(r"(?<=\\)(?=n)|(?<=:)(?=fa-)|(?<=\$)(?=\$)")
# Lines come wrapped, and Mermaid would wrap them again at 200 pixels.
_SETTINGS = '%%{init: {"flowchart": {"wrappingWidth": 480, "rankSpacing": 60}}}%%'


def render(saved: SavedPlan) -> str:
    graph = Graph(saved.plan)
    lines = [
        *map(_node, graph.boxes),
        *(f"{first} -{'-' * length}> {then}" for first, then, length in graph.arrows),
        *(f"about ~~~ {first}" for first in graph.firsts),
        *(
            f"classDef {kind} fill:{fill},stroke:{border},color:#1f2328"
            for kind, (fill, border) in COLOURS.items()
        ),
    ]
    return f"{_SETTINGS}\nflowchart TD\n" + "".join(f"  {line}\n" for line in lines)


def _node(box: Box) -> str:
    return f'{box.id}("{box.label(_text)}"):::{box.kind}'


def _text(line: str) -> str:
    return "<wbr>".join(
        _SPECIAL.sub(lambda match: f"#{ord(match[0])};", part) for part in _SEAMS.split(line)
    )
