"""Every view of the event stream, and when it is wanted. Only those wanted are imported."""

from collections.abc import Callable, Iterator
from pkgutil import resolve_name

from teardown.model.plan import Plan
from teardown.views.log import LogView
from teardown.views.view import ProgressView, Setting, View

# A view that can fail to open comes after those that should report the failure.
_VIEWS: dict[str, Callable[[Setting], object]] = {
    "jsonl:JsonView": lambda setting: setting.as_events,
    "markdown:MarkdownView": lambda setting: setting.step_summary,
    "junit:JUnitView": lambda setting: setting.junit,
}


def open_views(setting: Setting) -> Iterator[View]:
    for name, is_wanted in _VIEWS.items():
        if is_wanted(setting):
            yield resolve_name(f"teardown.views.{name}")(setting)


def open_progress(setting: Setting, plan: Plan) -> ProgressView:
    output = setting.diagnostics
    can_draw = output.is_terminal and output.stream.encoding == "utf-8"
    if can_draw and plan.steps and not setting.as_events:
        from teardown.views.live import LiveView

        return LiveView(plan, output)
    return LogView(plan, output)
