"""Passes needs on to the deletions that really decide when an object goes.

The collector takes a dependent as soon as its owners are gone. So whatever needs a dependent
must go before the dependent's root: children before their operand.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping

from teardown.model import words
from teardown.model.actions import Mode
from teardown.model.refs import Ref
from teardown.planner.findings import Last, Need, Strength
from teardown.planner.reach.ownership import Ownership


def owner_needs(ownership: Ownership, modes: Mapping[Ref, Mode]) -> Iterator[Need]:
    """A live owner would only rebuild its dependents, so it goes first."""
    dependents: dict[tuple[tuple[Ref, ...], Strength], list[Ref]] = defaultdict(list)
    for ref, owners in ownership.owners.items():
        # What teardown deletes by itself can go earlier, if something harder says so.
        strength = Strength.HARD if ref in ownership.collecting_owners else Strength.INDIRECT
        dependents[tuple(owners), strength if modes[ref] == Mode.DELETE else Strength.OWNER].append(
            ref
        )
    for (first, strength), then in dependents.items():
        yield Need(first, then, "with its owner", strength, is_owner=True)


def last_needs(nodes: Collection[Ref], lasts: Iterable[Last]) -> Iterator[Need]:
    ranks = {ref: last for last in sorted(lasts, key=lambda last: last.rank) for ref in last.refs}
    for rank, reason in {last.rank: last.reason for last in ranks.values()}.items():
        first = [ref for ref in nodes if ref not in ranks or ranks[ref].rank < rank]
        then = [ref for ref, last in ranks.items() if last.rank == rank]
        yield Need(first, then, reason, Strength.INDIRECT)


class OwnerEdges:
    """Restates a need on owned objects as a need on their topmost owners."""

    def __init__(self, nodes: Collection[Ref], ownership: Ownership) -> None:
        self._nodes = nodes
        self._ownership = ownership
        self.unenforced: set[Ref] = set()  # Roots whose dependents need each other.

    def lift(self, need: Need) -> Iterator[Need]:
        roots, collected = self._ownership.roots, self._ownership.collecting_owners
        then = {ref for ref in need.then if ref in self._nodes}
        first = {ref for ref in need.first if ref in self._nodes} if then else set()
        if not first:
            return
        dependents = then & collected.keys()
        then_roots = {root for ref in then for root in roots(ref)}
        # Objects under one of those roots cannot go before it.
        insiders = {ref for ref in first if not then_roots.isdisjoint(roots(ref))}
        their_roots = {root for ref in insiders for root in roots(ref)}

        for group, open_roots in (
            (first - insiders, then_roots),
            (insiders, then_roots - their_roots),
        ):
            if group and (direct := open_roots & then):
                yield need._replace(first=group, then=direct)
            if group and (indirect := open_roots - then):
                names = words.some(sorted(f"{ref.kind} {ref.name}" for ref in dependents), 1)
                reason = f"after what needs its {names}"
                yield Need(group, indirect, reason, min(need.strength, Strength.INDIRECT))

        siblings = (insiders & collected.keys()) - then
        racing = {ref for ref in dependents if not their_roots.isdisjoint(roots(ref))}
        if siblings and racing:
            yield Need(siblings, racing, need.reason, Strength.HINT)
            if need.strength in (Strength.CONTROLLER, Strength.HARD):
                self.unenforced.update(root for ref in siblings for root in roots(ref))
