"""Someone else's objects, and data, that the cluster would delete along with the target."""

from collections.abc import Iterator

from teardown.analysis import cascade, provenance
from teardown.analysis.controllers import holds
from teardown.model import kinds, words
from teardown.model.actions import Mode
from teardown.model.conventions import GOES_WITH, HELM_HOOK, custom_finalizers
from teardown.model.objects import Obj
from teardown.model.plan import Risk
from teardown.model.refs import Ref
from teardown.model.risks import RiskName
from teardown.model.snapshot import Check, Unseen
from teardown.model.words import agree
from teardown.planner.context import PlanContext
from teardown.planner.findings import Finding
from teardown.planner.reach.reach import Entry, Why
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
        allow(f"Delete {them}", RiskName.FOREIGN_INSTANCES),
        keep(context, f"Leave {them}", _holders(found) | namespaces, *strands),
    )
    yield Risk(RiskName.FOREIGN_INSTANCES, summary, chains(context, refs), remedies)


def foreign_contents(context: PlanContext) -> Iterator[Finding]:
    found = [e for e in _taken_along(context, Why.CONTENT) if not _is_own_content(context, e.obj)]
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
        allow(f"Delete {them}", RiskName.FOREIGN_CONTENTS),
        keep(context, f"Leave {them}", namespaces),
    )
    yield Risk(RiskName.FOREIGN_CONTENTS, summary, chains(context, refs), remedies)


def _is_own_content(context: PlanContext, obj: Obj) -> bool:
    snapshot = context.snapshot
    if obj.ref in context.selection.hooks:
        return True
    if obj.ref in context.own_workloads or context.reach.is_doomed(obj):
        return True
    if obj.ref.gk == kinds.LEASE and not provenance.was_installed(obj):
        outside = (pod for pod in snapshot.known(kinds.POD) if pod.ref not in context.reach)
        lease = snapshot.detailed(Check.USERS, [obj])[0]
        return not any(holds(pod, lease) for pod in outside)
    namespace = snapshot.by_ref[kinds.namespace_ref(obj.ref.namespace)]
    is_marked = obj.annotations.get(GOES_WITH) == namespace.uid
    # What an earlier orphaning run cut loose looks just like what a controller made.
    return not context.options.orphan and (is_marked or bool(context.provenance.makers(obj)))


def volume_data(context: PlanContext) -> Iterator[Finding]:
    snapshot, reach, paths, unread = context.snapshot, context.reach, {}, False
    for claim in context.going(*cascade.BINDINGS):
        store = cascade.store_ref(snapshot, claim)
        hidden = isinstance(snapshot.lookup(store or claim.ref), Unseen)
        if hidden or cascade.held_by(snapshot, claim):
            paths[claim.ref] = (*reach.chain(claim.ref), *filter(None, [store]))
            unread |= hidden
    # Unlike a volume, the content of a snapshot takes its data along even when deleted alone.
    for content in context.going(*cascade.STORES.keys() - {kinds.VOLUME}):
        is_alone = context.ownership.mode(reach.entries[content.ref]) != Mode.AWAIT
        if is_alone and cascade.policy(content) != "Retain":
            paths[content.ref] = reach.chain(content.ref)
    if paths:
        fate = (
            "may be set to be deleted; you may not read the setting"
            if unread
            else "will be deleted"
        )
        are_claims = all(ref.gk == kinds.CLAIM for ref in paths)
        where = (
            f"on {agree(paths, 'its volume', 'their volumes')}"
            if are_claims
            else f"behind {agree(paths, 'it', 'them')}"
        )
        yield Risk(
            RiskName.VOLUME_DATA,
            f"{words.describe(paths)} {agree(paths, 'goes', 'go')}, and the data {where} {fate}.",
            tuple(paths.values()),
            (allow("Delete the data", RiskName.VOLUME_DATA), keep(context, "Leave it", paths)),
        )
