"""What the targets chose, before the planner works out what follows from it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from enum import IntEnum
from typing import TYPE_CHECKING, NamedTuple

from teardown.model.objects import Obj
from teardown.model.refs import GroupKind, Ref
from teardown.planner.findings import Finding

if TYPE_CHECKING:
    from teardown.planner.context import PlanContext

Rule = Callable[["PlanContext"], Iterable[Finding]]
Objection = Callable[[Obj], str | None]  # Why a live object is not what its pick meant.


class Source(IntEnum):
    """How firmly an object was chosen."""

    REMNANT = 0  # An earlier plan showed it as a dependent. It goes if its owners have gone.
    MATCHED = 1  # By a label. It goes unless an owner stays.
    LISTED = 2  # By a manifest or a record.
    NAMED = 3  # On the command line. If it cannot go, the plan is refused.


class Target(NamedTuple):
    description: str
    refs: tuple[Ref, ...]  # It has matched if any of these exists.
    hint: str = ""


class KeepPattern(NamedTuple):
    text: str
    gk: GroupKind
    name: str


@dataclass
class Selection:
    targets: list[Target] = field(default_factory=list)
    picks: dict[Ref, Source] = field(default_factory=dict)
    keep_patterns: list[KeepPattern] = field(default_factory=list)
    kept: dict[Ref, str] = field(default_factory=dict)
    # A pick stays if all those who listed it object to it as it is now.
    objections: dict[Ref, list[Objection]] = field(default_factory=dict)
    # What the target's hooks make. Picked or not, these are never someone else's.
    hooks: set[Ref] = field(default_factory=set)
    # Proof of an installation. It goes last, and only on success.
    records: set[Ref] = field(default_factory=set)
    # Cut from their owners and then deleted, so that order among them can be kept.
    detached: set[Ref] = field(default_factory=set)
    # A target removes what these manage, so deleting them needs no recipe and destroys nothing.
    paused_apps: set[Ref] = field(default_factory=set)
    # CRDs that go before their instances, and take them along.
    crds_first: set[Ref] = field(default_factory=set)
    # CRDs of the product that are not themselves picked, for `--instances`.
    product_crds: set[Ref] = field(default_factory=set)
    # A CRD is someone else's, instances and all, if all those who listed it say so.
    other_owners: dict[Ref, list[Objection]] = field(default_factory=dict)
    # Finalizers that a recipe clears from objects that stay.
    released: set[tuple[Ref, str]] = field(default_factory=set)
    # The step that would run a release's pre-delete hooks, with that release's objects.
    pre_delete_hooks: dict[Ref, set[Ref]] = field(default_factory=dict)
    rules: list[Rule] = field(default_factory=list)
    recipes: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    unseen: list[str] = field(default_factory=list)

    def pick(self, refs: Iterable[Ref], source: Source) -> None:
        for ref in refs:
            self.picks[ref] = max(source, self.picks.get(ref, source))

    def pick_unless(self, ref: Ref, objection: Objection) -> None:
        self.pick([ref], Source.LISTED)
        self.objections.setdefault(ref, []).append(objection)

    def share(self, ref: Ref, rival: Objection) -> None:
        self.other_owners.setdefault(ref, []).append(rival)

    def objection(self, obj: Obj) -> str | None:
        objections = self.objections.get(obj.ref)
        if not objections or self.picks.get(obj.ref) == Source.NAMED:
            return None
        reasons = [objection(obj) for objection in objections]
        return reasons[0] if all(reasons) else None

    def add_target(
        self, description: str, refs: Iterable[Ref], source: Source, hint: str = ""
    ) -> None:
        target = Target(description, tuple(refs), hint)
        self.targets.append(target)
        self.pick(target.refs, source)
