"""The review's rows as a graph, for the formats that draw it."""

import re
import textwrap
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from typing import NamedTuple

from teardown.model import words
from teardown.model.plan import Plan
from teardown.views.outline import Outline, Row, inventory
from teardown.views.text import plain

_WIDTH = 40
_MOST_LINES = 6
_MOST_REASONS = 2
_BESIDE_COUNT = re.compile(r" (?=×)|(?<=\d) (?=[A-Z])")
# The fill and the border of each kind of box.
COLOURS = {
    "about": ("#ffffff", "#8c959f"),
    "step": ("#eef4fc", "#4a76b8"),
    "kept": ("#e9f7ec", "#2f8a46"),
    "allowed": ("#fff6dc", "#b08800"),
    "refused": ("#fdecec", "#cf222e"),
}


class Box(NamedTuple):
    """Its lines are plain and wrapped, but not yet escaped for any format."""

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
