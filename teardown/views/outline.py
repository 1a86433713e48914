"""Condenses a plan's steps into the few rows that a person can take in."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from functools import cached_property

from teardown.model import kinds, words
from teardown.model.actions import Handover, Remove
from teardown.model.plan import Plan, Step
from teardown.model.refs import Ref

# Past these, rows merge: first each stage's supporting objects, and then the whole stage.
_PREFERRED_ROWS, _MOST_ROWS = 10, 14
_SHORT_KINDS = {"CustomResourceDefinition": "CRD"}
# Dependents that are only the cluster's bookkeeping for a workload or a Service.
_BOOKKEEPING = {"ReplicaSet", "ControllerRevision", "EndpointSlice"}
# A namespace that this many rows would repeat is said once, above them.
_MOST_REPEATS = 2


@dataclass(eq=False)
class Row:
    """One line of the review: steps of one stage that are shown together."""

    stage: int
    steps: list[Step] = field(default_factory=list)
    dependents: list[Step] = field(default_factory=list)  # Those that go with an owner here.
    number: int = 0
    namespace: str = ""  # Shown once above the rows, so left out of names.

    @property
    def refs(self) -> list[Ref]:
        return [item.ref for step in self.steps for item in step.removes]

    @cached_property
    def what(self) -> str:
        titles = [step.title.replace(f" {self.namespace}/", " ") for step in self.steps]
        return words.some(filter(None, [*titles, inventory(self.refs, namespace=self.namespace)]))

    @cached_property
    def detail(self) -> str:
        refs, parts = self.refs, []
        namespaces = Counter(ref.namespace for ref in refs if ref.namespace)
        if len(namespaces) > 1:
            ranked = sorted(namespaces.items(), key=lambda pair: (-pair[1], pair[0]))
            parts.append(words.some(f"{name} {number:,}" for name, number in ranked))
        elif namespaces and len(refs) > 1 and self.namespace not in namespaces:
            share = "" if namespaces.total() == len(refs) else f"{namespaces.total():,} "
            parts.append(f"{share}in {next(iter(namespaces))}")
        owned = [item.ref for step in self.dependents for item in step.removes]
        telling = [ref.kind for ref in owned if ref.kind not in _BOOKKEEPING]
        if len(set(telling)) == 1:
            parts.append(f"+ {words.count(len(telling), telling[0])}")
        elif telling:
            parts.append(f"+ {words.count(len(owned), 'owned object')}")
        actions = (step.action for step in (*self.steps, *self.dependents))
        if grace := max((a.grace for a in actions if isinstance(a, Remove)), default=0):
            parts.append(f"up to {words.duration(grace)}")
        if any(isinstance(step.action, Remove) and step.action.detach for step in self.steps):
            parts.append("dependents cut loose first")
        if any(isinstance(step.action, Handover) for step in self.steps):
            parts.append("your own access")
        return ", ".join(parts)


def _is_notable(ref: Ref) -> bool:
    """What a reader looks for first: the product's own resources, and what runs."""
    return kinds.is_custom(ref.group) or ref.gk in kinds.WORKLOADS


def _label(ref: Ref) -> str:
    return "RBAC" if ref.group == kinds.RBAC_GROUP else _SHORT_KINDS.get(ref.kind, ref.kind)


def inventory(refs: Collection[Ref], limit: int = 6, namespace: str = "") -> str:
    if len(refs) == 1:
        (ref,) = refs
        name = ref.name if ref.namespace == namespace else ref.path
        return f"{_SHORT_KINDS.get(ref.kind, ref.kind)} {name}"
    counts = Counter(map(_label, refs))
    notable = {_label(ref): ref for ref in refs if _is_notable(ref)}
    # With few of those, there is room to say which.
    names = {k: f"{k} {ref.name}" for k, ref in notable.items()} if len(notable) < 3 else {}
    ranked = sorted(counts.items(), key=lambda pair: (pair[0] not in notable, -pair[1], pair[0]))
    shown = ", ".join(f"{k} ×{n:,}" if n > 1 else names.get(k, k) for k, n in ranked[:limit])
    rest = sum(number for _, number in ranked[limit:])
    return f"{shown} and {rest:,} more" if rest else shown


class Outline:
    """Groups a plan's steps into numbered rows, and says why each row waits."""

    def __init__(self, plan: Plan) -> None:
        self.steps = {step.id: step for step in plan.steps}
        self.rows = self._rows(self._topic)
        if len(self.rows) > _PREFERRED_ROWS:
            self.rows = self._rows(self._notable_topic)
        if len(self.rows) > _MOST_ROWS:
            self.rows = self._rows(lambda _: "")
        numbers = {stage: n for n, stage in enumerate(sorted({row.stage for row in self.rows}), 1)}
        namespaces = Counter(
            ns for row in self.rows for ns in sorted({r.namespace for r in row.refs}) if ns
        )
        self.namespace = next(
            (ns for ns, rows in namespaces.most_common(1) if rows >= _MOST_REPEATS), ""
        )
        for row in self.rows:
            row.number, row.namespace = numbers[row.stage], self.namespace
        self.row_of = {s.id: row for row in self.rows for s in (*row.steps, *row.dependents)}

    def reason(self, step: Step) -> str:
        """Why it waits: for the prerequisite that goes last."""
        last = max(step.after, key=lambda after: self.steps[after.step].stage, default=None)
        return step.why or (last.reason if last else "")

    def why(self, row: Row) -> str:
        reasons = Counter(filter(None, map(self.reason, row.steps)))
        return reasons.most_common(1)[0][0] if reasons else ""

    def _topic(self, step: Step) -> str:
        """Steps of one stage share a row if they share this."""
        ref = step.removes[0].ref
        if ref.gk == kinds.CRD:
            return ref.kind
        return f"{kinds.is_custom(ref.group)} {self.reason(step)}"

    def _notable_topic(self, step: Step) -> str:
        return self._topic(step) if _is_notable(step.removes[0].ref) else ""

    def _rows(self, topic: Callable[[Step], str]) -> list[Row]:
        rows: dict[tuple[int, str], Row] = {}
        row_of: dict[int, Row] = {}
        # Dependents take no row, so stages are counted again without them.
        depth: dict[int, int] = defaultdict(int)
        for step in self.steps.values():
            depth[step.id] = max((depth[after.step] for after in step.after), default=0)
            owners = [after.step for after in step.after if after.is_owner]
            if owners and max(owners) in row_of:
                row_of[step.id] = row_of[max(owners)]
                row_of[step.id].dependents.append(step)
            elif step.removes or step.title:
                depth[step.id] += 1
                key = (depth[step.id], step.title or topic(step))
                row_of[step.id] = rows.setdefault(key, Row(depth[step.id]))
                row_of[step.id].steps.append(step)
        return sorted(
            rows.values(), key=lambda row: (row.stage, not any(map(_is_notable, row.refs)))
        )
