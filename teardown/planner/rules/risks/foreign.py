"""Someone else's objects, which a CRD or a namespace would take along."""

from collections.abc import Iterator

from teardown.model import kinds, words
from teardown.model.conventions import HELM_HOOK, custom_finalizers
from teardown.model.plan import Risk
from teardown.model.refs import Ref
from teardown.model.words import agree
from teardown.planner.context import PlanContext
from teardown.planner.findings import Finding
from teardown.planner.reach.reach import Entry, Why
from teardown.planner.rules.origins import Origins
from teardown.planner.rules.risks.common import allow, chains, keep


def _taken_along(context: PlanContext, why: Why) -> list[Entry]:
    """Leaves out dependents, the target's own hooks, and what is being deleted anyway."""
    entries = context.reach.entries
    return [
        entry
        for ref, entry in entries.items()
        if entry.why == why
        and entry.via
        and not (ref in context.selection.hooks and HELM_HOOK in entry.obj.annotations)
        and not (entry.obj.terminating and entries[entry.via].obj.terminating)
        and (ref not in context.ownership.collecting_owners or ref in context.ownership.awaited)
    ]


def _holders(found: list[Entry]) -> set[Ref]:
    return {entry.via for entry in found if entry.via}


def foreign_instances(context: PlanContext) -> Iterator[Finding]:
    if not (found := _taken_along(context, Why.INSTANCE)):
        return
    refs = [entry.obj.ref for entry in found]
    them = agree(refs, "it", "them")
    summary = f"{words.describe(refs)} {agree(refs, 'is', 'are')} not part of the target."
    finalizers = sorted({name for entry in found for name in custom_finalizers(entry.obj)})
    if finalizers:
        summary += (
            f" Deleting {them} runs the {agree(finalizers, 'finalizer', 'finalizers')} "
            f"{words.some(finalizers)}, "
            f"which may destroy what {agree(refs, 'it manages', 'they manage')}."
        )
    namespaces = {kinds.namespace_ref(ref.namespace) for ref in refs}.intersection(
        context.reach.entries
    )
    strands = ("--allow", "stranded") if finalizers and context.workloads else ()
    remedies = (
        allow(f"Delete {them}", "foreign-instances"),
        keep(context, f"Leave {them}", _holders(found) | namespaces, *strands),
    )
    yield Risk("foreign-instances", summary, chains(context, refs), remedies)


def foreign_contents(context: PlanContext) -> Iterator[Finding]:
    origins = Origins(context)
    found = [e for e in _taken_along(context, Why.CONTENT) if not origins.is_own_content(e.obj)]
    if not found:
        return
    refs, namespaces = [entry.obj.ref for entry in found], _holders(found)
    them = agree(refs, "it", "them")
    summary = (
        f"{words.describe(namespaces)} also {agree(namespaces, 'holds', 'hold')} "
        f"{words.describe(refs)}, "
        "which the target neither names nor made."
    )
    remedies = (
        allow(f"Delete {them}", "foreign-contents"),
        keep(context, f"Leave {them}", namespaces),
    )
    yield Risk("foreign-contents", summary, chains(context, refs), remedies)
