"""How dependents that are to stay get cut loose before their owner goes."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from teardown.model import kinds, words
from teardown.model.plan import Risk
from teardown.model.refs import Ref
from teardown.planner.findings import Finding
from teardown.planner.risks.common import allow, chains, keep
from teardown.planner.scene import Scene


@dataclass
class Cut:
    dependents: set[Ref] = field(default_factory=set)
    orphan: bool = False
    wants_fence: bool = False
    fence: bool = False


def cuts(scene: Scene) -> dict[Ref, Cut]:
    """Under each object whose deletion would set the collector on something that stays."""
    found: dict[Ref, Cut] = defaultdict(Cut)
    for owner, dependents in scene.ownership.cuts().items():
        for root in scene.ownership.roots(owner):
            cut = found[root]
            cut.dependents.update(dependents)
            # A built-in controller stops adopting once its own object is being deleted.
            cut.wants_fence |= kinds.is_custom(owner.group) or owner != root
    if scene.options.orphan:
        for ref in {*found, *(r for r in scene.selection.picks if r in scene.reach)}:
            if ref not in scene.selection.records:
                found[ref].orphan = True
                found[ref].wants_fence |= kinds.is_custom(ref.group)
    for cut in found.values():
        cut.fence = cut.wants_fence and _can_fence(scene)
        cut.orphan |= not cut.fence
    return dict(found)


def _can_fence(scene: Scene) -> bool:
    gks, verbs = (kinds.POLICY, kinds.POLICY_BINDING), ("create", "delete")
    return all([scene.snapshot.may(verb, gk) for gk in gks for verb in verbs])


def unfenced(scene: Scene) -> Iterator[Finding]:
    exposed = [ref for ref, cut in cuts(scene).items() if cut.wants_fence and not cut.fence]
    if exposed:
        yield Risk(
            "unfenced",
            f"Dependents of {words.describe(exposed)} are to stay, but a controller could write "
            "their owner references back and get them collected. Preventing that takes "
            "permission to create and delete ValidatingAdmissionPolicies and their bindings.",
            chains(scene, exposed),
            (allow("Take the chance", "unfenced"), keep(scene, "Leave the owner", exposed)),
        )
