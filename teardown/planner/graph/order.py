"""Groups objects into steps, and orders the steps."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping
from graphlib import TopologicalSorter
from itertools import pairwise
from typing import NamedTuple

from teardown.analysis.graphs import components, path
from teardown.model.refs import Ref
from teardown.planner.findings import Need, Strength

# A need between more groups than this, on both sides, passes through an empty step.
_WIDEST_NEED = 6


class Conflict(NamedTuple):
    need: Need
    cycle: list[Ref]  # Begins with what should have waited, and ends with what it needed.


class Order:
    """`groups[n]` may start when all of `waits[n]` are gone. Each group follows those."""

    def __init__(
        self,
        nodes: Iterable[Ref],
        needs: Iterable[Need],
        units: Mapping[Ref, Hashable],
        traits: Callable[[Ref], Hashable],
    ) -> None:
        self._needs = sorted(needs, key=_rank)
        self.groups = self._grouped(nodes, units, traits)
        self.waits: dict[int, dict[int, Need]] = defaultdict(dict)
        self.conflicts: list[Conflict] = []
        self._link(self._edges())
        self.stages = self._staged()

    def _grouped(
        self, nodes: Iterable[Ref], units: Mapping[Ref, Hashable], traits: Callable[[Ref], Hashable]
    ) -> list[list[Ref]]:
        """Objects that play the same part in every need can go together."""
        parts: dict[Ref, list[int]] = defaultdict(list)
        for index, need in enumerate(self._needs):
            for ref in need.first:
                parts[ref].append(index)
            for ref in need.then:
                parts[ref].append(~index)
        groups: dict[Hashable, list[Ref]] = defaultdict(list)
        for ref in sorted(nodes):
            groups[units.get(ref) or (traits(ref), *parts.get(ref, ()))].append(ref)
        return list(groups.values())

    def _edges(self) -> dict[tuple[int, int], Need]:
        """Strongest first, and with the strongest reason for each pair of groups."""
        group_of = {ref: index for index, group in enumerate(self.groups) for ref in group}
        edges: dict[tuple[int, int], Need] = {}
        for need in self._needs:
            then = sorted({group_of[ref] for ref in need.then})
            first = sorted({group_of[ref] for ref in need.first})
            if min(len(first), len(then)) > _WIDEST_NEED:
                self.groups.append([])
                junction = len(self.groups) - 1
                pairs = [(junction, b) for b in then] + [(a, junction) for a in first]
            else:
                pairs = [(a, b) for a in first for b in then if a != b]
            for pair in pairs:
                edges.setdefault(pair, need)
        return edges

    def _link(self, edges: dict[tuple[int, int], Need]) -> None:
        successors: dict[int, list[int]] = defaultdict(list)
        for before, after in edges:
            successors[before].append(after)
        knot = {node: nodes[0] for nodes in components(successors) for node in nodes}

        accepted: dict[int, list[int]] = defaultdict(list)
        for (before, after), need in edges.items():
            if knot[before] == knot[after]:
                if cycle := path(accepted, after, before):
                    self._give_way(need, cycle)
                    continue
                accepted[before].append(after)
            self.waits[after][before] = need

    def _give_way(self, need: Need, cycle: list[int]) -> None:
        links = (self.waits[after][before] for before, after in pairwise(cycle))
        overruled = need.strength < Strength.RECIPE and any(
            link.strength == Strength.RECIPE for link in links
        )
        if need.strength > Strength.HINT and not overruled:
            refs = [self.groups[node][0] for node in cycle if self.groups[node]]
            self.conflicts.append(Conflict(need, refs))

    def _staged(self) -> dict[int, int]:
        stages: dict[int, int] = {}
        graph = {node: self.waits[node] for node in range(len(self.groups))}
        for node in TopologicalSorter(graph).static_order():
            earlier = max((stages[before] for before in graph[node]), default=0)
            stages[node] = earlier + bool(self.groups[node])
        return stages

    def sequence(self) -> list[int]:
        """An empty group shares the stage of its prerequisites, so it comes last in it."""
        depth = {node: index for index, node in enumerate(self.stages)}
        return sorted(
            self.stages, key=lambda n: (self.stages[n], 0 if self.groups[n] else 1 + depth[n], n)
        )


def _rank(need: Need) -> tuple[object, ...]:
    """Strongest first, then in an order that does not depend on how the needs were found."""
    return -need.strength, need.reason, sorted(need.then), sorted(need.first)
