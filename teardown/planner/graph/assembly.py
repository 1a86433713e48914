"""Turns the results of the rules into a plan."""

from collections import defaultdict
from collections.abc import Hashable, Iterator

from msgspec.structs import replace

from teardown.analysis.provenance import is_namespace_default
from teardown.model import kinds, words
from teardown.model.actions import Action, Gate, Remove
from teardown.model.plan import After, Kept, Plan, Risk, Step
from teardown.model.refs import Ref
from teardown.model.risks import RiskName
from teardown.planner.findings import First, Gated, Last, Need, Note, Strength, Task, Unmatched
from teardown.planner.graph import owner_edges
from teardown.planner.graph.order import Conflict, Order
from teardown.planner.rules.detaching import Cut
from teardown.planner.rules.needs.containment import CREDENTIALS, RECORDS
from teardown.planner.rules.results import RuleResults

_NO_CUT = Cut()


class Assembly:
    """Orders the objects and tasks that the rules found, and makes a step of each group."""

    def __init__(self, results: RuleResults) -> None:
        self.results = results
        self.context = context = results.context
        self.tasks = {task.ref: task for task in results.found(Task)}
        self.handed_over = results.handed_over
        self.gates: dict[Ref, set[Gate]] = defaultdict(set)
        for check in results.found(Gated):
            for root in context.ownership.roots(check.at):
                self.gates[root].add(check.gate)

        nodes = {*context.reach.entries, *self.tasks}
        lasts = [
            *results.found(Last),
            Last(self.handed_over, CREDENTIALS, "after all else is verified"),
        ]
        self.finals = {ref for last in lasts if last.rank >= RECORDS for ref in last.refs}
        self.edges = owner_edges.OwnerEdges(nodes, context.ownership)
        needs = [*results.found(Need), *owner_edges.last_needs(nodes, lasts)]
        needs += (Need(f.refs, nodes.difference(f.refs), f.reason) for f in results.found(First))
        needs = [lifted for need in needs for lifted in self.edges.lift(need)]
        needs += owner_edges.owner_needs(context.ownership, results.modes)
        units: dict[Ref, Hashable] = {
            **context.ownership.owner_cycles,
            **dict.fromkeys(self.handed_over, "handover"),
            **{ref: ref for ref in self.tasks},
        }
        self.order = Order(nodes, needs, units, self._traits)

    def _traits(self, ref: Ref) -> Hashable:
        cut = self.results.cuts.get(ref, _NO_CUT)
        gates = frozenset(self.gates.get(ref, ()))
        return ref.gk, self.results.modes[ref], cut.orphan, cut.fence, gates

    def plan(self) -> Plan:
        context, snapshot = self.context, self.context.snapshot
        risks = [*self.results.found(Risk), *self._cycles()]
        return Plan(
            cluster=snapshot.cluster,
            user=snapshot.caller.user,
            targets=tuple(target.description for target in context.selection.targets),
            options=context.options,
            steps=tuple(self._steps()),
            kept=tuple(sorted(self._kept())),
            risks=tuple(sorted(risks)),
            recipes=tuple(context.selection.recipes),
            notes=tuple(sorted(set(self._notes()))),
            unmatched=tuple(finding.text for finding in self.results.found(Unmatched)),
        )

    def _steps(self) -> Iterator[Step]:
        order = self.order
        ids = {node: index for index, node in enumerate(order.sequence(), 1)}
        final: dict[int, bool] = {}
        for node, step_id in ids.items():
            refs = order.groups[node]
            after = sorted(
                After(ids[n], need.reason, need.is_owner) for n, need in order.waits[node].items()
            )
            task = self.tasks.get(refs[0]) if refs else None
            action = task.action if task else self._removal(refs)
            final[node] = not self.finals.isdisjoint(refs) or any(map(final.get, order.waits[node]))
            title, why = (task.title, task.why) if task else ("", "")
            yield Step(step_id, order.stages[node], action, title, tuple(after), final[node], why)

    def _removal(self, refs: list[Ref]) -> Action:
        if not refs:
            return Remove()
        context, results = self.context, self.results
        gates = tuple(sorted({gate for ref in refs for gate in self.gates.get(ref, ())}))
        if results.handover and refs[0] in self.handed_over:
            return replace(results.handover, gates=gates)
        cuts = [results.cuts[ref] for ref in refs if ref in results.cuts]
        pods = (context.reach.entries[ref].obj for ref in refs if ref.gk == kinds.POD)
        marked = {each for ref in refs for each in results.marks.get(ref, ())}
        return Remove(
            items=context.items(refs),
            mode=results.modes[refs[0]],
            gates=gates,
            grace=max(
                (p.field("spec", "terminationGracePeriodSeconds") or 0 for p in pods), default=0
            ),
            orphan=any(cut.orphan for cut in cuts),
            detach=context.items({ref for cut in cuts for ref in cut.dependents}),
            fence=any(cut.fence for cut in cuts),
            marked=context.items(marked),
        )

    def _kept(self) -> Iterator[Kept]:
        reach = self.context.reach
        for ref, reason in reach.kept.items():
            if not (is_namespace_default(ref) and kinds.namespace_ref(ref.namespace) in reach):
                yield Kept(
                    ref, reason.text if reason.ref == ref else f"would take {reason.ref} along"
                )
        for ref, owner in reach.shared.items():
            if ref not in reach.kept:
                yield Kept(ref, f"owned by {owner}, which stays")

    def _name(self, ref: Ref) -> str:
        return f'"{self.tasks[ref].title}"' if ref in self.tasks else str(ref)

    def _is_fatal(self, conflict: Conflict) -> bool:
        return conflict.need.strength >= Strength.HARD

    def _cycles(self) -> Iterator[Risk]:
        for conflict in filter(self._is_fatal, self.order.conflicts):
            names = [self._name(ref) for ref in (*conflict.cycle, conflict.cycle[0])]
            yield Risk(
                RiskName.CYCLE,
                f"No order works, since each must go before the next: {' → '.join(names)}. "
                "Correct the declared order, or leave one of them with --keep.",
            )

    def _notes(self) -> Iterator[str]:
        yield from self.context.selection.notes
        yield from (note.text for note in self.results.found(Note))
        soft = [conflict for conflict in self.order.conflicts if not self._is_fatal(conflict)]
        if soft:
            pairs = (f"{self._name(c.cycle[0])} before {self._name(c.cycle[-1])}" for c in soft)
            yield f"In a cycle of needs, the weakest guess gave way: {words.some(pairs, 2)}."
        if roots := self.edges.unenforced:
            yield (
                f"The cluster collects the dependents of {words.describe(roots)} together, "
                "so order among them cannot be kept."
            )
