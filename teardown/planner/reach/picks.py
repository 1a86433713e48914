"""The objects that the targets chose, before the planner works out what follows from them."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from enum import IntEnum
from typing import NamedTuple

from teardown.model.objects import Obj
from teardown.model.refs import GroupKind, Ref

Objection = Callable[[Obj], str | None]  # Why a live object is not what its pick meant.


class Source(IntEnum):
    """How firmly an object was chosen."""

    REMNANT = 0  # An earlier plan showed it as a dependent. It goes if its owners have gone.
    MATCHED = 1  # By a label. It goes unless an owner stays.
    LISTED = 2  # By a manifest or a record.
    NAMED = 3  # On the command line. If it cannot go, the plan is refused.


class KeepPattern(NamedTuple):
    text: str
    gk: GroupKind
    name: str


@dataclass
class Picks:
    """The part of a selection that decides what goes and what stays."""

    picks: dict[Ref, Source] = field(default_factory=dict)
    keep_patterns: list[KeepPattern] = field(default_factory=list)
    kept: dict[Ref, str] = field(default_factory=dict)
    # A pick stays if all those who listed it object to it as it is now.
    objections: dict[Ref, list[Objection]] = field(default_factory=dict)
    # Proof of an installation. It goes last, and only on success.
    records: set[Ref] = field(default_factory=set)
    # Cut from their owners and then deleted, so that order among them can be kept.
    detached: set[Ref] = field(default_factory=set)
    # CRDs that go before their instances, and take them along.
    crds_first: set[Ref] = field(default_factory=set)
    # CRDs of the product that are not themselves picked, for `--instances`.
    product_crds: set[Ref] = field(default_factory=set)
    # A CRD is someone else's, instances and all, if all those who listed it say so.
    other_owners: dict[Ref, list[Objection]] = field(default_factory=dict)
    # Picks that the same arguments give again after they have gone, as a label's matches are not.
    repeatable: set[Ref] = field(default_factory=set)
    # Of those, the ones that can be given again only while their kind is served.
    resolved: set[Ref] = field(default_factory=set)
    # The label that runs with these arguments leave, and where to look for it apart from the picks.
    mark: str = ""
    mark_scopes: set[str] = field(default_factory=set)

    def pick(self, refs: Iterable[Ref], source: Source) -> None:
        for ref in refs:
            self.picks[ref] = max(source, self.picks.get(ref, source))

    def pick_unless(self, ref: Ref, objection: Objection) -> None:
        self.pick([ref], Source.LISTED)
        self.objections.setdefault(ref, []).append(objection)

    def share(self, ref: Ref, other_owner: Objection) -> None:
        self.other_owners.setdefault(ref, []).append(other_owner)

    def objection(self, obj: Obj) -> str | None:
        objections = self.objections.get(obj.ref)
        if not objections or self.picks.get(obj.ref) == Source.NAMED:
            return None
        reasons = [objection(obj) for objection in objections]
        return reasons[0] if all(reasons) else None
