"""Objects that stay, and lose the last controller of a finalizer."""

from collections import defaultdict
from collections.abc import Iterator

from teardown.analysis import rbac, workloads
from teardown.analysis.controllers import Candidate, is_related
from teardown.analysis.liveness import Liveness, State
from teardown.model import kinds, words
from teardown.model.actions import RemoveFinalizers
from teardown.model.conventions import custom_finalizers
from teardown.model.objects import Obj
from teardown.model.plan import Remedy, Risk
from teardown.model.refs import Ref
from teardown.model.risks import RiskName
from teardown.model.snapshot import Check
from teardown.model.words import agree
from teardown.planner.context import PlanContext
from teardown.planner.findings import Finding, Need, Note, Strength, Task
from teardown.planner.rules.risks.common import allow, keep

Losses = dict[tuple[str, frozenset[Ref]], list[Ref]]  # By finalizer and what its controller loses.


def stranded(context: PlanContext) -> Iterator[Finding]:
    losses: Losses = defaultdict(list)
    doubtful = set()
    liveness, options = Liveness(context.snapshot, context.controllers), context.options
    resuming = options.strip_finalizers and "stranded" in options.allow
    for obj in _finalized_survivors(context):
        for finalizer in custom_finalizers(obj):
            if (obj.ref, finalizer) in context.selection.released:
                continue
            candidates = context.controllers.likeliest(obj, finalizer)
            lost = [_loss(context, candidate) for candidate in candidates]
            if all(lost) if lost else resuming and _was_served(context, liveness, obj, finalizer):
                key = finalizer, frozenset(ref for ref in lost if ref)
                losses[key].append(obj.ref)
                if options.strip_finalizers and _has_outsider(context, liveness, obj, finalizer):
                    doubtful.add(key)
    if options.strip_finalizers:
        yield from _releases(context, {key: losses[key] for key in losses if key not in doubtful})
    for finalizer in {name for name, _ in doubtful}:
        yield Note(f"{finalizer} is not cleared: a Lease suggests another controller for it.")
    # What an earlier run stranded is no new risk.
    losses = {key: refs for key, refs in losses.items() if key[1]}
    if not losses:
        return

    refs = {ref for refs in losses.values() for ref in refs}
    lost_refs = {ref for _, lost_here in losses for ref in lost_here}
    summary = (
        f"{words.describe(refs)} {agree(refs, 'stays', 'stay')}, but nothing is left to clear "
        f"{words.some(sorted({name for name, _ in losses}))}, so deleting "
        f"{agree(refs, 'it', 'them')} later would hang."
    )
    them = agree(refs, "it", "them")
    remedies = [
        allow("Accept that", RiskName.STRANDED),
        Remedy("Also clear the finalizer", ("--allow", "stranded", "--strip-finalizers")),
        keep(context, "Leave the controller", lost_refs),
    ]
    if all(kinds.is_custom(ref.group) and ref not in context.reach.kept for ref in refs):
        remedies.insert(0, Remedy(f"Delete {them} first", ("--instances",)))
    paths = [
        (*context.reach.chain(min(key[1])), ref) for key, held in losses.items() for ref in held
    ]
    yield Risk(RiskName.STRANDED, summary, tuple(sorted(set(paths))), tuple(remedies))


def _planned_grants(context: PlanContext, obj: Obj) -> list[rbac.Grant]:
    grants = context.controllers.writers_of(obj)
    return [g for g in grants if g.explicit and g.binding in context.reach]


def _was_served(context: PlanContext, liveness: Liveness, obj: Obj, finalizer: str) -> bool:
    """By a controller that an earlier run removed, leaving only its RBAC."""
    return (
        is_related(finalizer, obj.ref.group)
        and bool(_planned_grants(context, obj))
        and liveness.judge(obj, finalizer).state == State.ABSENT
    )


def _has_outsider(context: PlanContext, liveness: Liveness, obj: Obj, finalizer: str) -> bool:
    """Whether the finalizer's author renews a Lease that none of its known controllers could."""
    controllers = context.controllers
    accounts = {g.account for c in controllers.likeliest(obj, finalizer) for g in c.grants}
    return any(
        accounts.isdisjoint(grant.account for grant in controllers.writers_of(lease))
        for lease in liveness.held_from_outside(obj, finalizer)
    )


def _releases(context: PlanContext, losses: Losses) -> Iterator[Finding]:
    for (finalizer, lost), refs in losses.items():
        title = f"Clear {finalizer} from {words.describe(refs)}"
        action = RemoveFinalizers((finalizer,), items=context.items(refs))
        task = Task(f"release {finalizer} {min(refs)}", title, action)
        yield task
        yield Need(context.families(lost), [task.ref], "after its controller")
        # A rerun knows of the step by these.
        grants = _planned_grants(context, context.snapshot.by_ref[min(refs)])
        rbac = {ref for grant in grants for ref in (grant.binding, grant.role)} - lost
        yield Need([task.ref], rbac, "after its finalizers are cleared", Strength.GUESS)


def _loss(context: PlanContext, candidate: Candidate) -> Ref | None:
    """The planned object whose removal puts a controller out of work."""
    reach = context.reach
    for ref in (candidate.workload.ref, workloads.account(candidate.workload)):
        if ref in reach:
            return ref
    revoked = [[r for r in (g.binding, g.role) if r in reach] for g in candidate.grants]
    return min(revoked)[0] if all(revoked) else None


def _finalized_survivors(context: PlanContext) -> list[Obj]:
    """Looks only where an account that the plan weakens may write."""
    snapshot = context.snapshot
    accounts = {workloads.account(workload) for workload in context.workloads}
    accounts.update(context.rbac_by_subject, (obj.ref for obj in context.reach.of(kinds.ACCOUNT)))
    if not accounts:
        return []
    subjects = {subject for account in accounts for subject in rbac.subjects_for(account)[:2]}
    snapshot.bodies(Check.STRANDED, [kinds.CLUSTER_ROLE_BINDING, kinds.CLUSTER_ROLE])
    namespaces = {"", *(account.namespace for account in accounts)}
    bindings = [binding for ns in namespaces for binding in context.rbac.bindings_in(ns)]
    if any(account.name != "default" for account in accounts):
        bindings += snapshot.objects(Check.STRANDED, kinds.ROLE_BINDING, bodies=True)

    places = {
        (kind.gk, binding.ref.namespace)
        for binding in bindings
        if not subjects.isdisjoint(rbac.accounts(binding))
        for rule in context.rbac.rules(binding)
        if rbac.WRITE.intersection(rule["verbs"])
        for kind in snapshot.catalog.stored(namespaced=True if binding.ref.namespace else None)
        if rbac.terms_for(rule, kind)
    }
    found = {
        obj.ref: obj
        for gk, namespace in places
        for obj in snapshot.objects(Check.STRANDED, gk, namespace)
        if obj.finalizers and obj.ref not in context.reach
    }
    return list(found.values())
