"""Targets that match nothing, or cannot go."""

from collections.abc import Iterable, Iterator

from teardown.model import words
from teardown.model.plan import Remedy, Risk
from teardown.model.refs import Ref
from teardown.model.snapshot import EVERYWHERE, Listing
from teardown.planner.context import PlanContext
from teardown.planner.findings import Finding, Note, Unmatched
from teardown.planner.reach.keep_policy import PROTECTED
from teardown.planner.reach.selection import Source
from teardown.planner.rules.risks.common import keep


def named_but_staying(context: PlanContext) -> Iterator[Finding]:
    """Exit 0 means gone, so a named object may stay only because the user said so."""
    keep_policy = context.reach.keep_policy
    for ref, reason in sorted(context.reach.kept.items()):
        obj = context.snapshot.by_ref[ref]
        if context.selection.picks.get(ref) != Source.NAMED:
            continue
        cause = obj
        while not (root := keep_policy.keep_reason(cause)) and (
            blocker := keep_policy.blocker(cause)
        ):
            cause = blocker
        detail = root if cause is obj else f"{reason}, {root or 'which something kept owns'}"
        if root == PROTECTED:
            yield Risk("protected", f"{ref} is never deleted: {detail}.")
        elif root and not root.startswith("--keep"):
            remedies = (
                Remedy("Delete it anyway", ("--purge",)),
                keep(context, "Leave it", [cause.ref]),
            )
            yield Risk("kept", f"{ref} was named, but has to stay: {detail}.", remedies=remedies)


def misspelt_keeps(context: PlanContext) -> Iterator[Finding]:
    """A typo in a name would delete just what it was meant to save."""
    for pattern in context.selection.keep_patterns:
        going = sorted(obj.ref.name for obj in context.reach.of(pattern.gk))
        names = {obj.ref.name for obj in context.snapshot.known(pattern.gk)}
        if pattern.name and going and pattern.name not in names:
            yield Risk(
                "keep-unmatched",
                f"--keep {pattern.text} matches nothing, and the plan deletes others of that kind: "
                f"{words.some(going)}. Correct the name, or leave the option out.",
            )


def unmatched_targets(context: PlanContext) -> Iterator[Finding]:
    known = context.snapshot.by_ref
    for target in context.selection.targets:
        if not any(ref in known for ref in target.refs):
            hint = target.hint or _near_match(context, target.refs)
            yield Unmatched(f"Nothing matches {target.description}. {hint}".strip())


def misplaced_manifest(placed: set[Ref], was_told: bool, context: PlanContext) -> Iterator[Finding]:
    """`placed` name no namespace. Sought in the wrong one, they would be left without the rest."""
    if not context.reach.entries or any(ref in context.snapshot.by_ref for ref in placed):
        return
    if hint := _near_match(context, placed):
        text = (
            f"The manifest gives no namespace for {words.describe(placed)}, "
            f"and none is in {min(placed).namespace}. {hint}"
        )
        yield Note(text) if was_told else Risk("namespace", f"{text} Say which with -n.")


def _near_match(context: PlanContext, refs: Iterable[Ref]) -> str:
    snapshot = context.snapshot
    ref = min((ref for ref in refs if ref.namespace and snapshot.catalog.get(ref.gk)), default=None)
    if ref is None or snapshot.wanted:
        return ""
    snapshot.ask(Listing(ref.gk, EVERYWHERE, fields=f"metadata.name={ref.name}"))
    namespaces = sorted(o.ref.namespace for o in snapshot.known(ref.gk) if o.ref.name == ref.name)
    return (
        f"There is a {ref.kind} {ref.name} in namespace {words.some(namespaces)}."
        if namespaces
        else ""
    )
