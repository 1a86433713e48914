"""How a run ended, and how to restore its backup, in words."""

from collections.abc import Iterator, Sequence

from teardown.model import words
from teardown.model.events import Summary
from teardown.views.causes import tree
from teardown.views.outline import inventory
from teardown.views.text import Line, Output, Span, command

_UNCHANGED = {"refused": "Refused", "invalid": "Bad input", "dry-run": "Dry run"}
_UNFINISHED = {"failed": "Not finished", "timeout": "Timed out", "interrupted": "Interrupted"}


def verdict(summary: Summary) -> str:
    removed = f"{words.count(summary.removed, 'object')} in {words.duration(summary.seconds)}"
    if summary.outcome in _UNCHANGED:
        return f"{_UNCHANGED[summary.outcome]}. Nothing was changed."
    if summary.outcome == "done":
        return (
            f"Removed {removed}." if summary.removed or summary.unverified else "Nothing to remove."
        )
    ending = f" Removed {removed}." if summary.seconds else ""
    return f"{_UNFINISHED[summary.outcome]}.{ending}"


def details(summary: Summary) -> list[str]:
    lines = []
    if summary.left:
        lines.append(f"Left: {inventory(summary.left)}.")
    if summary.unverified:
        lines.append(
            f"Accepted but unverified, being your own access: {inventory(summary.unverified)}."
        )
    if summary.stripped:
        names = words.some(sorted({entry.finalizer for entry in summary.stripped}))
        holders = inventory({entry.ref for entry in summary.stripped})
        lines.append(f"Possible leaks: the cleanup of {names} never ran for {holders}.")
    if summary.left and summary.outcome in _UNFINISHED:
        advice = "Once that is cleared, the" if summary.outcome == "failed" else "The"
        lines.append(f"{advice} same command carries on from here.")
    return lines


def account(summary: Summary, width: int, connection: Sequence[str]) -> Iterator[Line]:
    """All that there is to say beyond the verdict, for a report."""
    yield from ([Span(risk.summary)] for risk in summary.refusals)
    yield from ([Span(line)] for line in details(summary))
    yield from tree(summary.causes, width, connection)


def show_summary(
    summary: Summary, results: Output, diagnostics: Output, connection: Sequence[str]
) -> None:
    if summary.causes:
        diagnostics.lines([[], *tree(summary.causes, diagnostics.width, connection), []])
    results.say(verdict(summary), "red" if summary.exit_code else "green")
    for line in details(summary):
        results.say(line)


def show_backup(
    restore: Sequence[Sequence[str]], output: Output, connection: Sequence[str]
) -> None:
    output.say("Backed up. To restore:")
    output.lines([Span(f"  $ {command([*words, *connection])}", "cyan")] for words in restore)
