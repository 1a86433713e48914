"""What a view of the event stream is, and what it is given."""

from typing import NamedTuple, Protocol

from teardown.model.events import Event
from teardown.views.text import Output


class Setting(NamedTuple):
    """What views need from the command line: the streams, and which reports to write."""

    command: str
    results: Output
    diagnostics: Output
    connection: tuple[str, ...] = ()  # The flags that aim a suggested command at the same cluster.
    as_events: bool = False
    junit: str = ""
    step_summary: str = ""


class View(Protocol):
    """Shows a command's events: `Planned` first, if there is a plan, and always `Summary` last."""

    def show(self, event: Event) -> None: ...


class ProgressView(View, Protocol):
    """A view that is open only while the plan runs. `tick` is called often, to redraw."""

    def tick(self) -> None: ...
    def close(self) -> None: ...
