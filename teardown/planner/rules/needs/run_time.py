"""What controllers made, or marked, while they ran."""

from collections import defaultdict
from collections.abc import Iterator

from teardown.model import kinds, words
from teardown.model.actions import Patch
from teardown.model.conventions import GOES_WITH
from teardown.model.refs import Ref
from teardown.model.snapshot import Check
from teardown.planner.context import PlanContext
from teardown.planner.findings import Finding, Need, Note, Strength, Task
from teardown.planner.reach.reach import Why


def made_after_makers(context: PlanContext) -> Iterator[Finding]:
    """A live controller would only make them again."""
    made: dict[tuple[str, frozenset[Ref]], list[Ref]] = defaultdict(list)
    for ref, entry in context.reach.entries.items():
        held = entry.via and entry.via.gk == kinds.NAMESPACE and ref.namespace
        if held and not entry.obj.owners and (makers := context.provenance.makers(entry.obj)):
            made[ref.namespace, frozenset(makers)].append(ref)

    for (namespace, first), refs in made.items():
        yield Need(context.families(first), refs, "after what made it", Strength.HINT)
        # Once the makers are gone, only this mark tells a rerun whose these objects are.
        ns = context.snapshot.by_ref.get(kinds.namespace_ref(namespace))
        entries = (context.reach.entries[ref] for ref in refs if ref.gk != kinds.LEASE)
        unmarked = [
            entry.obj.ref
            for entry in entries
            if ns and entry.why == Why.CONTENT and entry.obj.annotations.get(GOES_WITH) != ns.uid
        ]
        if ns and unmarked:
            patch = Patch(
                {"metadata": {"annotations": {GOES_WITH: ns.uid}}}, items=context.items(unmarked)
            )
            title = f"Mark {words.describe(unmarked)} as the product's own"
            task = Task(f"mark {min(unmarked)}", title, patch)
            yield task
            yield Need(
                [task.ref], [*first, *unmarked], "after what it made is marked", Strength.INDIRECT
            )


def generated_crds(context: PlanContext) -> Iterator[Finding]:
    """No manifest names them, and a manager's name is too little evidence to delete a CRD on."""
    if not any(grant.creates for _, grant in context.grantees(kinds.CRD, "")):
        return
    reach = context.reach
    staying = sorted(
        f"crd/{crd.ref.name}"
        for crd in context.snapshot.objects(Check.LEFTOVERS, kinds.CRD)
        if crd.ref not in reach and crd.ref not in reach.kept and context.provenance.makers(crd)
    )
    if staying:
        yield Note(f"CRDs made at run time stay, unless you name them: {words.some(staying)}.")
