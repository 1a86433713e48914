"""What `--app` has to know about each kind of app."""

from collections.abc import Collection, Iterator
from typing import NamedTuple, Protocol

from teardown.model.objects import Json, Obj
from teardown.model.plan import Remedy, Risk
from teardown.model.refs import GroupKind, Ref
from teardown.model.request import Options
from teardown.model.risks import RiskName
from teardown.model.selectors import Selector
from teardown.planner.context import PlanContext
from teardown.planner.findings import Finding
from teardown.planner.rules.risks.common import chains

LEAVE_CONTENTS = Remedy("Remove only the app", ("--cascade=orphan",))


class Tool(Protocol):
    """One kind of app."""

    gk: GroupKind
    controller: str  # Part of the name of the workload that acts on its apps.

    def mark_on(self, obj: Obj) -> object:
        """What names the app that deployed an object, if anything does."""

    def marks_of(self, app: Obj) -> Collection[object]: ...

    def is_paused(self, app: Obj) -> bool: ...

    def pause(self, token: str) -> Json:
        """A patch that stops an app restoring anything, and asks its controller to answer."""

    def unanswered(self, app: Obj, token: str) -> list[Selector]:
        """These match until the controller has seen that patch and ended its earlier work."""

    def finalizers_in_the_way(self, options: Options, app: Obj) -> list[str]:
        """Those that, even on a paused app, would do what the plan does not show."""

    def objections(self, context: PlanContext, app: Obj) -> Iterator[Finding]: ...


class App(NamedTuple):
    tool: Tool
    obj: Obj
    contents: list[Ref] | None
    remote: str | None


def app_target(ref: Ref) -> tuple[str, str]:
    return "--app", f"{ref.kind.lower()}/{ref.path}"


def hooks_risk(context: PlanContext, app: Obj, summary: str) -> Risk:
    remedy = Remedy("Skip its hooks", ("--no-hooks",))
    return Risk(RiskName.HOOKS, summary, chains(context, [app.ref]), (remedy,))


def selector_for(app: Obj) -> Selector:
    ref = app.ref
    return Selector(f"{ref.kind}.{ref.group}", ref.name, ref.namespace)
