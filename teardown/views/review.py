"""The plan as a person reviews it: one screen, whatever its size."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import zip_longest

from teardown.model import kinds, words
from teardown.model.plan import Plan, Risk
from teardown.model.refs import Ref
from teardown.model.risks import RISKS
from teardown.views.outline import Outline, Row, inventory
from teardown.views.text import Line, Span, command, plain, wrap

_LABEL = 9
_MOST_ROWS = 18
_MOST_KEPT = 4
_MOST_CHAINS = 2
_GLUE = "\N{NO-BREAK SPACE}"


def review(plan: Plan, width: int, *, verbose: bool = False) -> Iterator[Line]:
    def block(label: str, texts: Iterable[str], colour: str | None = None) -> Iterator[Line]:
        lines = [line for text in texts for line in wrap(text, width - _LABEL)]
        for index, line in enumerate(lines):
            yield [Span(("" if index else label).ljust(_LABEL), colour, bold=True), Span(line)]

    yield from block("Cluster", [f"{plan.cluster.name}, as {plan.user}"])
    yield from block("Target", [words.some(plan.targets, len(plan.targets) if verbose else 3)])
    yield from block("Recipe", plan.recipes)
    yield from block("Destroys", _irreversible(plan), "red")
    if plan.steps:
        outline = Outline(plan)
        yield from block(
            "In", [f"{outline.namespace}, unless said otherwise"] if outline.namespace else []
        )
        yield []
        yield from _rows(outline, width, verbose)

    allowed = [
        f"{risk.name}: {risk.summary}" for risk in plan.risks if risk.name in plan.options.allow
    ]
    remarks = [
        *block("Kept", _kept(plan, verbose), "green"),
        *block("Allowed", allowed, "yellow"),
        *block("Note", [*plan.unmatched[: None if verbose else 5], *plan.notes], "yellow"),
    ]
    yield from [[], *remarks] if remarks else ()
    for risk in plan.refusals:
        yield []
        yield from block("Refused", [risk.summary], "red")
        yield from _chains_and_remedies(risk, width, verbose)
    names = sorted({risk.name for risk in plan.refusals})
    if len(names) > 1 and all(name in RISKS for name in names):
        yield []
        yield [Span(" " * _LABEL + "Accept all: "), Span(f"--allow {','.join(names)}", "cyan")]


def _irreversible(plan: Plan) -> list[str]:
    """What reinstalling does not bring back."""
    refs = [item.ref for item in plan.items()]
    lasting = {
        kinds.VOLUME: "volume",
        kinds.CLAIM: "claim",
        kinds.NAMESPACE: "namespace",
        kinds.SECRET: "Secret",
    }
    counts = [(sum(ref.gk == gk for ref in refs), noun) for gk, noun in lasting.items()]
    counts.insert(2, (sum(kinds.is_custom(ref.group) for ref in refs), "custom resource"))
    listed = ", ".join(words.count(number, noun) for number, noun in counts if number)
    total = words.count(len(refs), "object")
    return [f"{listed}; {total} in all" if listed else total] if refs else []


def _rows(outline: Outline, width: int, verbose: bool) -> Iterator[Line]:
    rows: list[Row | None] = list(outline.rows)
    hidden = 0 if verbose else len(rows) - _MOST_ROWS
    if hidden > 1:
        rows[_MOST_ROWS // 2 : -_MOST_ROWS // 2] = [None]
    reasons = {row: outline.why(row) for row in rows if row}
    left = _best_split(reasons, width - 4)
    number = 0
    for row in rows:
        if row is None:
            yield [Span(f"    … {hidden} more steps; -v lists them", dim=True)]
            continue
        label = f"{row.number:>2}" if row.number != number else ""
        number = row.number
        for first, second in _laid_out(row, reasons[row], left, width - 4):
            yield [Span(label.ljust(4), bold=True), Span(first), Span(second, dim=True)]
            label = ""
        for step in (*row.steps, *row.dependents) if verbose else ():
            yield from ([Span(f"      {plain(item.ref)}", dim=True)] for item in step.action.items)


def _best_split(reasons: dict[Row, str], width: int) -> int:
    """The narrowest first column that takes the fewest lines."""
    sample = list(reasons.items())[:_MOST_ROWS]
    widest = max(len(f"{row.what}  {row.detail}".rstrip()) for row, _ in sample)
    splits = range(min(widest, width // 2), min(widest, max(width - 22, width // 2)) + 1)
    return min(splits, key=lambda left: sum(len(_laid_out(*pair, left, width)) for pair in sample))


def _laid_out(row: Row, why: str, left: int, width: int) -> list[tuple[str, str]]:
    """The reason goes beside what it explains, or beneath if that takes fewer lines."""
    narrow, room = _cell(row, left), width - left - 2
    pairs = zip_longest(narrow, wrap(why, room), fillvalue="")
    beside = [(what.ljust(left + 2), reason) for what, reason in pairs]
    reasons = wrap(why, width - 2) if why else []
    indent = left + 2 if len(why) <= room else 2
    beneath = [*((what, "") for what in _cell(row, width)), *((" " * indent, r) for r in reasons)]
    # A name that cannot be broken would run into the reasons, or leave its kind alone on a line.
    fits = all(len(what) == left + 2 for what, _ in beside)
    return beside if fits and len(beside) <= len(beneath) else beneath


def _cell(row: Row, width: int) -> list[str]:
    """Keeps each count with its kind, and the detail in one piece where it fits."""
    glued = wrap(row.what.replace(" ×", f"{_GLUE}×"), width)
    *lines, last = (line.replace(_GLUE, " ") for line in glued)
    if not row.detail:
        return [*lines, last]
    if len(joined := plain(f"{last}  {row.detail}")) <= width:
        return [*lines, joined]
    return [*lines, last, *(f"  {line}" for line in wrap(row.detail, width - 2))]


def _kept(plan: Plan, verbose: bool) -> list[str]:
    groups: dict[object, list[tuple[Ref, str]]] = defaultdict(list)
    for kept in plan.kept:
        groups[kept if verbose else kept.reason].append((kept.ref, kept.reason))
    ranked = sorted(groups.values(), key=lambda group: -len(group))
    shown = ranked if verbose else ranked[:_MOST_KEPT]
    lines = [f"{inventory([ref for ref, _ in group])}: {group[0][1]}" for group in shown]
    if rest := [ref for group in ranked[len(shown) :] for ref, _ in group]:
        lines.append(f"{inventory(rest)}: -v gives the reasons")
    return lines


def _chains_and_remedies(risk: Risk, width: int, verbose: bool) -> Iterator[Line]:
    indent = " " * _LABEL
    shown = risk.chains if verbose else risk.chains[:_MOST_CHAINS]
    for chain in shown:
        text = " → ".join(inventory([ref]) for ref in chain)
        for index, line in enumerate(wrap(text, width - _LABEL - 4)):
            yield [Span(indent + ("    " if index else "  ")), Span(line, dim=True)]
    if rest := len(risk.chains) - len(shown):
        yield [Span(f"{indent}  and {rest:,} more; -v lists them", dim=True)]
    widest = max((len(remedy.effect) for remedy in risk.remedies), default=0) + 2
    for remedy in risk.remedies:
        yield [
            Span(indent + f"{remedy.effect}:".ljust(widest)),
            Span(command(remedy.flags), "cyan"),
        ]
