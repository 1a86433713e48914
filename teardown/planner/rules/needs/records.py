"""The record of an installation goes last, so that a failed run can be run again."""

from collections.abc import Iterator

from teardown.planner.context import Scene
from teardown.planner.findings import Finding, Last

POST_DELETE, RECORDS, CREDENTIALS = 1, 2, 3


def records_last(scene: Scene) -> Iterator[Finding]:
    # A record inside a namespace that goes is taken along, so that namespace goes in its place.
    awaited = scene.ownership.awaited
    records = [ref for ref in scene.selection.records if ref in scene.reach]
    yield Last({*records, *(awaited.get(r, r) for r in records)}, RECORDS, "after everything else")
