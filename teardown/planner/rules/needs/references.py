"""An object goes before whatever it refers to."""

from collections import defaultdict
from collections.abc import Iterator

from teardown.analysis.references import References
from teardown.model import kinds
from teardown.model.refs import Ref
from teardown.planner.context import PlanContext
from teardown.planner.findings import Finding, Need, Strength


def referrers_before_referents(context: PlanContext) -> Iterator[Finding]:
    if not context.custom_kinds:
        return
    references = References(ref for ref in context.reach.entries if ref.gk != kinds.NAMESPACE)
    referrers: dict[Ref, list[Ref]] = defaultdict(list)
    for obj in context.going(*context.custom_kinds):
        for referent in references.referred_to_by(obj):
            referrers[referent].append(obj.ref)
    for referent, first in referrers.items():
        yield Need(first, [referent], "after what refers to it", Strength.REFERENCE)
