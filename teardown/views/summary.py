"""How a run ended, in words."""

from collections.abc import Sequence

from teardown.model import words
from teardown.model.events import Summary
from teardown.views.causes import tree
from teardown.views.outline import inventory
from teardown.views.text import Output

_UNFINISHED = {"failed": "Not finished", "timeout": "Timed out", "interrupted": "Interrupted"}


def verdict(summary: Summary) -> str:
    removed = f"{words.count(summary.removed, 'object')} in {words.duration(summary.seconds)}"
    if summary.outcome == "refused":
        return "Refused. Nothing was changed."
    if summary.outcome == "dry-run":
        return "Dry run. Nothing was changed."
    if summary.outcome == "done":
        return (
            f"Removed {removed}." if summary.removed or summary.unverified else "Nothing to remove."
        )
    return f"{_UNFINISHED[summary.outcome]}. Removed {removed}."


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
    if summary.left:
        advice = "Once that is cleared, the" if summary.outcome == "failed" else "The"
        lines.append(f"{advice} same command carries on from here.")
    return lines


def show_summary(
    summary: Summary, results: Output, diagnostics: Output, connection: Sequence[str]
) -> None:
    if summary.causes:
        diagnostics.lines([[], *tree(summary.causes, diagnostics.width, connection), []])
    results.say(verdict(summary), "red" if summary.exit_code else "green")
    for line in details(summary):
        results.say(line)
