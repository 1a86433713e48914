"""The review's rows as a graph, drawn for Graphviz or Mermaid."""

import re
import textwrap
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from typing import NamedTuple

from teardown.model import words
from teardown.model.plan import Plan, SavedPlan
from teardown.views.outline import Outline, Row, inventory
from teardown.views.text import plain

_WIDTH = 40
_MOST_LINES = 6
_MOST_REASONS = 2
_BESIDE_COUNT = re.compile(r" (?=×)|(?<=\d) (?=[A-Z])")
# The fill and the border of each kind of box.
_COLOURS = {
    "about": ("#ffffff", "#8c959f"),
    "step": ("#eef4fc", "#4a76b8"),
    "kept": ("#e9f7ec", "#2f8a46"),
    "allowed": ("#fff6dc", "#b08800"),
    "refused": ("#fdecec", "#cf222e"),
}
# Markup, what a CI runner obeys, and all but ASCII, so that the locale does not matter.
_DOT_SPECIAL = re.compile(r"""[^ -~]|[&<>"'#\[\]]""")
# Mermaid's labels may hold HTML, Markdown, icons, maths and directives, so little is left as is.
_MERMAID_SPECIAL = re.compile(r"[^A-Za-z0-9 ,./+-]")
# Even after decoding, it makes a line break of \n and an icon of fa:fa-car, unless they are split.
_MERMAID_SEAMS = re.compile(r"(?<=\\)(?=n)|(?<=:)(?=fa-)|(?<=\$)(?=\$)")
# Lines come wrapped, and Mermaid would wrap them again at 200 pixels.
_MERMAID_SETTINGS = '%%{init: {"flowchart": {"wrappingWidth": 480, "rankSpacing": 60}}}%%'


class Box(NamedTuple):
    """A node of the graph. Its lines are plain and wrapped, but not escaped for any format."""

    id: str
    kind: str
    heading: list[str]
    detail: list[str]
    reasons: list[str]

    def label(self, escape: Callable[[str], str]) -> str:
        """In the little HTML that Graphviz and Mermaid share."""
        parts = (("<b>{}</b>", self.heading), ("{}", self.detail), ("<i>{}</i>", self.reasons))
        return "<br/>".join(form.format(escape(line)) for form, lines in parts for line in lines)


class Arrow(NamedTuple):
    first: str
    then: str
    length: int  # In stages, so that boxes with the same number line up.


class Graph:
    """A box for each row of the review, with the arrows that no other arrows imply."""

    def __init__(self, plan: Plan) -> None:
        outline = Outline(plan)
        waits = _waits(plan, outline)
        ids = {row: f"s{index}" for index, row in enumerate(outline.rows, 1)}
        self.boxes = [_about(plan, outline), *_remarks(plan)]
        self.firsts = [ids[row] for row in outline.rows if not waits[row]]
        self.arrows: list[Arrow] = []
        earlier: dict[Row, set[Row]] = {}
        for row in outline.rows:
            implied = {far for near in waits[row] for far in earlier[near]}
            earlier[row] = implied | set(waits[row])
            direct = [near for near in ids if near in waits[row] and near not in implied]
            self.arrows += (Arrow(ids[near], ids[row], row.number - near.number) for near in direct)
            counts = sum((waits[row][near] for near in direct), Counter[str]())
            reasons = [reason for reason, _ in counts.most_common(_MOST_REASONS) if reason]
            heading = f"{row.number}. {row.what}"
            self.boxes.append(
                Box(ids[row], "step", _lines(heading), _lines(row.detail), _lines(*reasons))
            )


def _waits(plan: Plan, outline: Outline) -> dict[Row, dict[Row, Counter[str]]]:
    """For each row, the earlier rows that it waits for, with the reasons."""
    waits: dict[Row, dict[Row, Counter[str]]] = {row: defaultdict(Counter) for row in outline.rows}
    # A step with no row only joins others, and stands for them.
    stands_for: dict[int, set[Row]] = {}
    for step in plan.steps:
        before = [(near, after.reason) for after in step.after for near in stands_for[after.step]]
        row = outline.row_of.get(step.id)
        stands_for[step.id] = {row} if row else {near for near, _ in before}
        for near, reason in before:
            if row and near.stage < row.stage:
                waits[row][near][reason] += 1
    return waits


def _about(plan: Plan, outline: Outline) -> Box:
    heading = f"Remove {words.some(plan.targets)}" if plan.steps else "Nothing to remove"
    namespace = f"in {outline.namespace}, unless said otherwise" if outline.namespace else ""
    return Box(
        "about", "about", _lines(heading), _lines(f"from {plan.cluster.name}", namespace), []
    )


def _remarks(plan: Plan) -> Iterator[Box]:
    for index, risk in enumerate(plan.risks, 1):
        kind = "refused" if risk in plan.refusals else "allowed"
        heading = _lines(f"{kind.title()}: {risk.name}")
        yield Box(f"risk{index}", kind, heading, _lines(risk.summary), [])
    if plan.kept:
        kept = inventory([entry.ref for entry in plan.kept])
        reasons = words.some((entry.reason for entry in plan.kept), _MOST_REASONS)
        yield Box("kept", "kept", ["Kept"], _lines(kept), _lines(reasons))


def _lines(*texts: str) -> list[str]:
    wrapper = textwrap.TextWrapper(
        _WIDTH, max_lines=_MOST_LINES, placeholder=" …", break_on_hyphens=False
    )
    # A count stays on the line of its kind.
    glued = (_BESIDE_COUNT.sub("\N{NO-BREAK SPACE}", plain(text)) for text in texts)
    return [line for text in glued for line in wrapper.wrap(text)]


def as_dot(saved: SavedPlan) -> str:
    graph = Graph(saved.plan)
    lines = [
        "graph [nodesep=0.3, ranksep=0.4, pad=0.2]",
        'node [shape=box, style="rounded,filled", margin="0.18,0.1", fontname=Helvetica]',
        "node [fontsize=11]",
        'edge [color="#57606a", arrowsize=0.8]',
        *map(_dot_node, graph.boxes),
        *(f"{first} -> {then} [minlen={length}]" for first, then, length in graph.arrows),
        *(f"about -> {first} [style=invis]" for first in graph.firsts),
    ]
    return "digraph teardown {\n" + "".join(f"  {line};\n" for line in lines) + "}\n"


def _dot_node(box: Box) -> str:
    fill, border = _COLOURS[box.kind]
    return f'{box.id} [fillcolor="{fill}", color="{border}", label=<{box.label(_dot_text)}>]'


def _dot_text(line: str) -> str:
    # Graphviz expands \N and its kin even in these labels.
    return _DOT_SPECIAL.sub(lambda match: f"&#{ord(match[0])};", line.replace("\\", "\\\\"))


def as_mermaid(saved: SavedPlan) -> str:
    graph = Graph(saved.plan)
    lines = [
        *map(_mermaid_node, graph.boxes),
        *(f"{first} -{'-' * length}> {then}" for first, then, length in graph.arrows),
        *(f"about ~~~ {first}" for first in graph.firsts),
        *(
            f"classDef {kind} fill:{fill},stroke:{border},color:#1f2328"
            for kind, (fill, border) in _COLOURS.items()
        ),
    ]
    return f"{_MERMAID_SETTINGS}\nflowchart TD\n" + "".join(f"  {line}\n" for line in lines)


def _mermaid_node(box: Box) -> str:
    return f'{box.id}("{box.label(_mermaid_text)}"):::{box.kind}'


def _mermaid_text(line: str) -> str:
    return "<wbr>".join(
        _MERMAID_SPECIAL.sub(lambda match: f"#{ord(match[0])};", part)
        for part in _MERMAID_SEAMS.split(line)
    )
