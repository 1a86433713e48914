"""Progress as plain lines, for logs."""

from teardown.model import words
from teardown.model.events import Event, Finished, Notice, Started, Stripped, Waiting
from teardown.model.plan import Plan
from teardown.views.causes import brief
from teardown.views.progress import Progress
from teardown.views.text import Output

_HEARTBEAT = 10.0


def remark(event: Event) -> str | None:
    """The text of an event that deserves a line of its own in any view."""
    if isinstance(event, Stripped):
        return f"Removed finalizer {event.finalizer} from {event.ref}, skipping its cleanup."
    return event.message if isinstance(event, Notice) else None


class LogView:
    """Prints a line for each change, and says what is awaited after a silence."""

    def __init__(self, plan: Plan, output: Output) -> None:
        self._progress = Progress(plan)
        self._output = output
        self._spoke = 0.0
        self._announced: set[object] = set()

    def show(self, event: Event) -> None:
        progress = self._progress
        progress.update(event)
        if text := remark(event):
            self._say(text)
        elif isinstance(event, Waiting):
            for cause in event.causes:
                self._once(
                    (cause.ref, *(leaf.code for leaf in cause.leaves())), f"waiting  {brief(cause)}"
                )
        elif isinstance(event, Started | Finished) and (
            row := progress.outline.row_of.get(event.step)
        ):
            status = progress.status(row)
            word = {"running": "started"}.get(status, status)
            if status != "waiting":
                self._once((row, status), f"{word:<8} {row.number}  {row.what}")

    def tick(self) -> None:
        progress = self._progress
        if progress.elapsed - self._spoke >= _HEARTBEAT:
            causes = words.some(map(brief, progress.causes), 2)
            self._say("; ".join(filter(None, (progress.count(), progress.awaiting(), causes))))

    def close(self) -> None:
        pass

    def _once(self, key: object, text: str) -> None:
        if key not in self._announced:
            self._announced.add(key)
            self._say(text)

    def _say(self, text: str) -> None:
        self._spoke = self._progress.elapsed
        self._output.say(f"[{self._spoke:6.1f}s] {text}")
