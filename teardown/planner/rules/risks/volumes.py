"""Data that goes with a claim or a snapshot."""

from collections.abc import Iterator

from teardown.analysis import cascade
from teardown.model import kinds, words
from teardown.model.actions import Mode
from teardown.model.plan import Risk
from teardown.model.risks import RiskName
from teardown.model.snapshot import Unseen
from teardown.model.words import agree
from teardown.planner.context import PlanContext
from teardown.planner.findings import Finding
from teardown.planner.rules.risks.common import allow, keep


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
