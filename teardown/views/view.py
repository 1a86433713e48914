"""What a view of the event stream is, and what it is given."""

from typing import NamedTuple, Protocol

from teardown.model.events import Event
from teardown.views.text import Output


class Setting(NamedTuple):
    command: str
    results: Output
    diagnostics: Output
    connection: tuple[str, ...] = ()  # The flags that aim a suggested command at the same cluster.
    as_events: bool = False
    junit: str = ""
    step_summary: str = ""


class View(Protocol):
    """Sees `Planned` first, if it comes to a plan, and `Summary` last in any case."""

    def show(self, event: Event) -> None: ...


class ProgressView(View, Protocol):
    """Lives only while the plan runs, and is given time to redraw."""

    def tick(self) -> None: ...
    def close(self) -> None: ...
