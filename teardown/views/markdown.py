"""A plan or a run as a section of a GitHub job summary.

Text from the cluster appears only in code blocks. Anywhere else, no escaping keeps GitHub from
making links of addresses, mentions and issue numbers.
"""

import re
from collections.abc import Iterable
from itertools import accumulate
from pathlib import Path

from teardown.model import words
from teardown.model.events import Event, Planned, Summary
from teardown.model.plan import Plan
from teardown.views.review import review
from teardown.views.summary import account, verdict
from teardown.views.text import Line, unstyled
from teardown.views.view import Setting

_WIDTH = 110
# GitHub drops a step's whole summary past 1 MiB, and one step may run many commands.
_MOST_BYTES = 24_000
_LONGEST_LINE = 1_000


class MarkdownView:
    """Appends the verdict and the review to the job summary when the command ends."""

    def __init__(self, setting: Setting) -> None:
        self._setting = setting
        self._plan: Plan | None = None

    def show(self, event: Event) -> None:
        if isinstance(event, Planned):
            self._plan = event.plan
        elif isinstance(event, Summary):
            path = Path(self._setting.step_summary)
            try:
                with path.open("a", encoding="utf-8") as file:
                    file.write(self._section(event))
            except OSError as error:
                complaint = f"Cannot add to the job summary in {path}: {error.strerror}."
                self._setting.diagnostics.say(complaint, "yellow")

    def _section(self, summary: Summary) -> str:
        setting, plan = self._setting, self._plan
        mark, headline = "✅" if summary.outcome in ("done", "dry-run") else "❌", verdict(summary)
        if plan and summary.outcome == "dry-run":
            total = words.count(sum(1 for _ in plan.items()), "object")
            headline = f"Would remove {total}." if plan.steps else "Nothing to remove."
            if summary.causes:
                mark, headline = "❌", "The server would not accept this plan."
        # The review already holds the refusals.
        ending = () if summary.refusals else account(summary, _WIDTH, setting.connection)
        parts = [
            f"### {mark} teardown {setting.command}: {headline}",
            _block(ending),
            _block(review(plan, _WIDTH)) if plan else "",
        ]
        return "\n" + "\n\n".join(filter(None, parts)) + "\n"


def _block(lines: Iterable[Line]) -> str:
    texts = [t[:_LONGEST_LINE] + "…" * (len(t) > _LONGEST_LINE) for t in map(unstyled, lines)]
    sizes = accumulate(len(text.encode()) + 1 for text in texts)
    shown = [text for text, size in zip(texts, sizes, strict=True) if size <= _MOST_BYTES]
    if hidden := len(texts) - len(shown):
        shown.append(f"… and {words.count(hidden, 'more line')} in the log")
    body = "\n".join(shown)
    fence = "`" + max(["``", *re.findall("`+", body)], key=len)
    return f"{fence}text\n{body}\n{fence}" if body else ""
