"""Draws the tree from a stuck object down to its root causes."""

from collections.abc import Iterator, Sequence

from teardown.model.causes import Cause
from teardown.views.text import Line, Span, command, wrap


def headline(cause: Cause) -> str:
    return cause.summary + (f" (and {cause.similar:,} more like it)" if cause.similar else "")


def brief(cause: Cause) -> str:
    """The stuck object and its root causes, on one line."""
    roots = [leaf.summary for leaf in cause.leaves() if leaf is not cause]
    return ": ".join(filter(None, [headline(cause), "; ".join(dict.fromkeys(roots))]))


def tree(causes: Sequence[Cause], width: int, connection: Sequence[str] = ()) -> Iterator[Line]:
    """`connection` holds the flags that aim a suggested command at the same cluster."""

    def draw(cause: Cause, first: str, rest: str) -> Iterator[Line]:
        for index, text in enumerate(wrap(headline(cause), width - len(rest))):
            yield [Span(rest if index else first, dim=True), Span(text, bold=not first)]
        inner = rest + ("│ " if cause.causes else "  ")
        for evidence in cause.evidence:
            yield from (
                [Span(inner + text, dim=True)] for text in wrap(evidence, width - len(inner))
            )
        for fix in filter(None, (cause.fix, cause.then)):
            yield [Span(inner, dim=True), Span("$ " + command([*fix, *connection]), "cyan")]
        for text in wrap(cause.warning, width - len(inner)) if cause.warning else ():
            yield [Span(inner, dim=True), Span(text, "yellow")]
        for index, child in enumerate(cause.causes, 1):
            branch, trunk = ("└─ ", "   ") if index == len(cause.causes) else ("├─ ", "│  ")
            yield from draw(child, rest + branch, rest + trunk)

    for cause in causes:
        yield from draw(cause, "", "")
