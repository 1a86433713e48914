"""Progress as a display that redraws itself, for terminals."""

from collections.abc import Iterator

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.spinner import Spinner
from rich.table import Table
from rich.text import Text

from teardown.model import words
from teardown.model.events import Event
from teardown.model.plan import Plan
from teardown.views.causes import brief
from teardown.views.log import remark
from teardown.views.outline import Row
from teardown.views.progress import Progress
from teardown.views.text import Output, plain

_MARKS = {
    "done": ("✓", "green"),
    "unverified": ("?", "yellow"),
    "failed": ("✗", "red"),
    "skipped": ("-", "dim"),
    "waiting": ("·", "dim"),
}
_MOST_CAUSES = 2
_LINES_BELOW = 8


class LiveView:
    """Redraws a table with a progress bar for each row of the review."""

    def __init__(self, plan: Plan, output: Output) -> None:
        self._progress = Progress(plan)
        self._console = Console(file=output.stream, no_color=not output.coloured)
        self._spinner = Spinner("dots", style="cyan")
        self._live = Live(console=self._console, auto_refresh=False, redirect_stdout=False)
        self._live.start()

    def show(self, event: Event) -> None:
        self._progress.update(event)
        if text := remark(event):
            self._console.print(Text(plain(text), "yellow"))

    def tick(self) -> None:
        self._live.update(Group(self._table(), *self._footer()), refresh=True)

    def close(self) -> None:
        self._live.update(self._table())
        self._live.stop()

    def _visible(self) -> list[Row]:
        """On a short screen, rows that are running or have failed come before the others."""
        progress, rows = self._progress, self._progress.outline.rows
        rank = {"running": 0, "failed": 0, "waiting": 1}
        ranked = sorted(rows, key=lambda row: rank.get(progress.status(row), 2))
        shown = set(ranked[: max(self._console.height - _LINES_BELOW, 3)])
        return [row for row in rows if row in shown]

    def _table(self) -> Table:
        progress = self._progress
        table = Table.grid(padding=(0, 1))
        table.add_column()
        table.add_column(no_wrap=True, max_width=max(self._console.width - 42, 16))
        table.add_column()
        table.add_column(justify="right")
        table.add_column(justify="right")
        for row in self._visible():
            status, total = progress.status(row), progress.totals[row]
            took = progress.took(row)
            table.add_row(
                Text(*_MARKS[status]) if status in _MARKS else self._spinner,
                Text(plain(row.what), "dim" if took is None else ""),
                ProgressBar(total, progress.gone[row], width=12, complete_style="cyan")
                if total
                else "",
                f"{progress.gone[row]:,}/{total:,}" if total else "",
                Text("" if took is None else words.duration(took), "dim"),
            )
        return table

    def _footer(self) -> Iterator[RenderableType]:
        progress = self._progress
        elapsed = words.duration(round(progress.elapsed))
        yield Text(plain(f"{progress.count()}, {elapsed}; {progress.awaiting()}"), "bold")
        for cause in progress.causes[:_MOST_CAUSES]:
            yield Text(plain(brief(cause)), "yellow")
