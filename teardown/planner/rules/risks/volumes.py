"""Data on volumes that go with their claims."""

from collections.abc import Iterator

from teardown.analysis.cascade import held_by, volume_ref
from teardown.model import kinds, words
from teardown.model.plan import Risk
from teardown.model.words import agree
from teardown.planner.context import PlanContext
from teardown.planner.findings import Finding
from teardown.planner.rules.risks.common import allow, keep


def volume_data(context: PlanContext) -> Iterator[Finding]:
    snapshot, claims, paths, unread = context.snapshot, [], [], False
    for claim in context.going(kinds.CLAIM):
        ref = volume_ref(snapshot, claim)
        hidden = bool(snapshot.unreadable(ref) if ref else snapshot.unread([claim]))
        if hidden or held_by(snapshot, claim):
            claims.append(claim.ref)
            paths.append((*context.reach.chain(claim.ref), *filter(None, [ref])))
            unread |= hidden
    if not paths:
        return
    volumes = agree(claims, "its volume", "their volumes")
    fate = "may be set to be deleted; you may not read the setting" if unread else "will be deleted"
    yield Risk(
        "volume-data",
        f"{words.describe(claims)} {agree(claims, 'goes', 'go')}, "
        f"and the data on {volumes} {fate}.",
        tuple(paths),
        (allow("Delete the data", "volume-data"), keep(context, "Leave it", claims)),
    )
