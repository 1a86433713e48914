"""Waits that are certain never to end."""

from collections import defaultdict
from collections.abc import Iterator

from teardown.analysis.liveness import Liveness, State
from teardown.model import words
from teardown.model.conventions import custom_finalizers
from teardown.model.refs import Ref
from teardown.planner.context import PlanContext
from teardown.planner.findings import Finding, Note


def unserved_finalizers(context: PlanContext) -> Iterator[Finding]:
    options, liveness = context.options, Liveness(context.snapshot, context.controllers)
    stuck: dict[str, list[Ref]] = defaultdict(list)
    for ref, entry in () if options.strip_finalizers else context.reach.entries.items():
        for name in custom_finalizers(entry.obj):
            is_cleared = (
                name in options.force_finalizers or (ref, name) in context.selection.released
            )
            if not is_cleared and liveness.judge(entry.obj, name).state in (
                State.ABSENT,
                State.DOWN,
            ):
                stuck[name].append(ref)
    for name, refs in stuck.items():
        yield Note(
            f"No running controller was found for {name}, so {words.describe(refs)} will not go. "
            "Start its controller, or skip the cleanup with --strip-finalizers."
        )
