"""The plan: frozen data that can be shown, saved and run."""

from collections.abc import Iterator

from msgspec import Struct

from teardown.model.actions import Action, Handover, Item, Remove
from teardown.model.objects import Obj
from teardown.model.refs import Ref
from teardown.model.request import Options, Targets
from teardown.model.risks import RiskName
from teardown.model.snapshot import Cluster

KIND = "TeardownPlan"
FORMAT = 1


class After(Struct, frozen=True, order=True, gc=False):
    step: int
    reason: str
    is_owner: bool = False  # That step removes the owners of this one's objects.


class Step(Struct, frozen=True):
    """An action, and the steps that it waits for."""

    id: int
    stage: int  # The length of the longest chain that ends here. Only the review uses it.
    action: Action
    title: str = ""  # What a step that removes nothing does.
    after: tuple[After, ...] = ()
    final: bool = False  # Starts only once all other steps have been checked against the cluster.
    why: str = ""  # The purpose of a recipe's step.

    @property
    def removes(self) -> tuple[Item, ...]:
        return self.action.items if isinstance(self.action, Remove | Handover) else ()


class Kept(Struct, frozen=True, order=True):
    ref: Ref
    reason: str


class Remedy(Struct, frozen=True, order=True):
    effect: str
    flags: tuple[str, ...]


class Risk(Struct, frozen=True, order=True):
    """A reason to refuse. `--allow` waives those named in `RISKS`; the others always refuse."""

    name: RiskName
    summary: str
    chains: tuple[tuple[Ref, ...], ...] = ()  # From the target to each object at risk.
    remedies: tuple[Remedy, ...] = ()


class Plan(Struct, frozen=True, kw_only=True):
    """What the review shows, and what the runner does."""

    cluster: Cluster
    user: str
    targets: tuple[str, ...]
    options: Options
    steps: tuple[Step, ...] = ()  # Each comes after all its prerequisites.
    kept: tuple[Kept, ...] = ()
    risks: tuple[Risk, ...] = ()
    recipes: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    unmatched: tuple[str, ...] = ()

    @property
    def refusals(self) -> list[Risk]:
        return [risk for risk in self.risks if risk.name not in self.options.allow]

    def items(self) -> Iterator[Item]:
        for step in self.steps:
            yield from step.removes


class Horizon(Struct, frozen=True):
    """Tells what was made after a survey from what was there, by the server's own timestamps."""

    created: float  # Of the newest object seen.
    uids: tuple[str, ...]  # Timestamps are whole seconds, so these are all those of that second.

    def precedes(self, obj: Obj) -> bool:
        return obj.created >= self.created and obj.uid not in self.uids


class SavedPlan(Struct, frozen=True, kw_only=True):
    kind: str = KIND
    format: int = FORMAT
    request: Targets
    plan: Plan
    horizon: Horizon | None = None
