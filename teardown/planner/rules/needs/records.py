"""The record of an installation goes last, so that a failed run can be run again."""

from collections.abc import Iterator

from teardown.planner.context import PlanContext
from teardown.planner.findings import Finding, Last

POST_DELETE, RECORDS, CREDENTIALS = 1, 2, 3


def records_last(context: PlanContext) -> Iterator[Finding]:
    # A record inside a namespace that goes is taken along, so that namespace goes in its place.
    awaited = context.ownership.awaited
    records = [ref for ref in context.selection.records if ref in context.reach]
    yield Last({*records, *(awaited.get(r, r) for r in records)}, RECORDS, "after everything else")
