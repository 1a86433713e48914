"""How dependents that are to stay get cut loose before their owner goes."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from teardown.model import kinds, words
from teardown.model.objects import Obj
from teardown.model.plan import Risk
from teardown.model.refs import Ref
from teardown.model.risks import RiskName
from teardown.planner.context import PlanContext
from teardown.planner.findings import Finding
from teardown.planner.rules.risks.common import allow, chains, keep
from teardown.planner.rules.risks.unseen import deleted_alone


@dataclass
class Cut:
    """What one deletion has to do so that its kept dependents survive it."""

    dependents: set[Ref] = field(default_factory=set)
    adoptable: bool = False  # A built-in controller would take one of them back.
    wants_fence: bool = False  # Nothing else would stop a controller from doing so.
    orphan: bool = False
    fence: bool = False


def cuts(context: PlanContext) -> dict[Ref, Cut]:
    """Under each object whose deletion would set the collector on something that stays."""
    found: dict[Ref, Cut] = defaultdict(Cut)
    for owner, dependents in context.ownership.cuts().items():
        for root in context.ownership.roots(owner):
            cut = found[root]
            cut.dependents.update(dependents)
            cut.adoptable |= any(_is_adoptable(context.snapshot.by_ref[ref]) for ref in dependents)
            # A built-in controller stops adopting once its own object is being deleted.
            cut.wants_fence |= kinds.is_custom(owner.group) or owner != root
    if context.options.orphan:
        for ref in {*found, *(r for r in context.selection.picks if r in context.reach)}:
            if ref not in context.selection.records:
                found[ref].orphan = True
                found[ref].wants_fence |= kinds.is_custom(ref.group)
    for ref in deleted_alone(context):
        found[ref].orphan = True
    for cut in found.values():
        # Orphaning is the last resort, since it also hides the other dependents from a rerun.
        contested = cut.wants_fence or (cut.adoptable and not cut.orphan)
        cut.fence = contested and _can_fence(context)
        cut.orphan |= contested and not cut.fence
    return dict(found)


def _is_adoptable(obj: Obj) -> bool:
    return obj.ref.gk == kinds.CLAIM or any(owner.controller for owner in obj.owners)


def _can_fence(context: PlanContext) -> bool:
    gks, verbs = (kinds.POLICY, kinds.POLICY_BINDING), ("create", "delete")
    return all([context.snapshot.may(verb, gk) for gk in gks for verb in verbs])


def unfenced(context: PlanContext) -> Iterator[Finding]:
    exposed = [ref for ref, cut in cuts(context).items() if cut.wants_fence and not cut.fence]
    if exposed:
        yield Risk(
            RiskName.UNFENCED,
            f"Dependents of {words.describe(exposed)} are to stay, but a controller could write "
            "their owner references back and get them collected. Preventing that takes "
            "permission to create and delete ValidatingAdmissionPolicies and their bindings.",
            chains(context, exposed),
            (
                allow("Take the chance", RiskName.UNFENCED),
                keep(context, "Leave the owner", exposed),
            ),
        )
