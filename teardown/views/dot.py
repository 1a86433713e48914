"""A plan as a Graphviz graph."""

import re

from teardown.model.plan import SavedPlan
from teardown.views.graph import COLOURS, Box, Graph

# Markup, what a CI runner obeys, and all but ASCII, so that the locale does not matter.
_SPECIAL = re.compile(r"""[^ -~]|[&<>"'#\[\]]""")


def render(saved: SavedPlan) -> str:
    graph = Graph(saved.plan)
    lines = [
        "graph [nodesep=0.3, ranksep=0.4, pad=0.2]",
        'node [shape=box, style="rounded,filled", margin="0.18,0.1", fontname=Helvetica]',
        "node [fontsize=11]",
        'edge [color="#57606a", arrowsize=0.8]',
        *map(_node, graph.boxes),
        *(f"{first} -> {then} [minlen={length}]" for first, then, length in graph.arrows),
        *(f"about -> {first} [style=invis]" for first in graph.firsts),
    ]
    return "digraph teardown {\n" + "".join(f"  {line};\n" for line in lines) + "}\n"


def _node(box: Box) -> str:
    fill, border = COLOURS[box.kind]
    return f'{box.id} [fillcolor="{fill}", color="{border}", label=<{box.label(_text)}>]'


def _text(line: str) -> str:
    # Graphviz expands \N and its kin even in these labels.
    return _SPECIAL.sub(lambda match: f"&#{ord(match[0])};", line.replace("\\", "\\\\"))
