"""Whatever a cleanup acts with outlives it: accounts, their rights, and what reclaims a volume."""

import re
from collections import defaultdict
from collections.abc import Iterator

from teardown.analysis import cascade, infrastructure, workloads
from teardown.model import kinds
from teardown.model.conventions import has_cleanup
from teardown.model.refs import Ref
from teardown.planner.context import PlanContext
from teardown.planner.findings import Finding, Need, Strength
from teardown.planner.rules.needs.controllers import cleanup_dependencies

_GUARD = re.compile(r"in-?use|protection|exists")
_ACCESS = (kinds.ACCOUNT, *kinds.ROLES, *kinds.BINDINGS)


def cleanups_before_their_rights(context: PlanContext) -> Iterator[Finding]:
    """The plan's own workloads keep their rights by other rules. This is for everyone else's.

    A controller may be out of sight, or act as another account, so only the rights of the
    plan's own workloads are known to be of no use to it.
    """
    access = {obj.ref for obj in context.reach.of(*_ACCESS)}
    objects = (entry.obj for entry in context.reach.entries.values() if access)
    cleaned = [obj for obj in objects if has_cleanup(obj) or cascade.holds_data(obj.ref)]
    if not cleaned:
        return
    own = {workloads.account(workload) for workload in context.workloads}
    others = (rights for subject, rights in context.rbac_by_subject.items() if subject not in own)
    then = access.difference(own, *map(context.rights, own)).union(*others)
    accounts = [obj for obj in context.reach.of(kinds.ACCOUNT) if obj.ref in then]
    then.update(token.ref for obj in accounts for token in context.reach.keep_policy.tokens(obj))
    # A finalizer that only waits for an object's users may be waiting for one of these.
    acting = {
        o.ref
        for o in cleaned
        if cascade.holds_data(o.ref) or not all(map(_GUARD.search, o.finalizers))
    }
    hint = Need(acting, then, "cleanup may need it", Strength.HINT)
    yield from _by_namespace(context, hint)

    served: dict[Ref, set[Ref]] = defaultdict(set)
    for obj in cleaned:
        for grant in context.controllers.writers_of(obj):
            if grant.explicit and grant.account not in own:
                served[grant.account].add(obj.ref)
    for account, first in served.items():
        rights = {account, *context.rights(account)}
        need = Need(first, rights, "after the cleanup that acts with it", Strength.READER)
        yield from _by_namespace(context, need, account.namespace)


def _by_namespace(context: PlanContext, need: Need, home: str = "") -> Iterator[Need]:
    """One tenant's cleanup must not hold back another's namespace. `home` is the controller's."""
    cleaned: dict[str, set[Ref]] = defaultdict(set)
    for ref in need.first:
        store = cascade.claimant(context.snapshot.by_ref[ref]) if ref.gk in cascade.STORES else None
        place = ref.name if ref.gk == kinds.NAMESPACE else (store.ref if store else ref).namespace
        cleaned[place].add(ref)
    rights: dict[str, set[Ref]] = defaultdict(set)
    for ref in need.then:
        rights["" if ref.namespace == home else ref.namespace].add(ref)
    for account, granted in context.rbac_by_subject.items():
        if account.namespace in cleaned and account.namespace:
            rights[account.namespace] |= granted.intersection(need.then)
    pairs = [(set(need.first), rights[""]), (cleaned[""], set(need.then))]
    pairs += ((first, rights[place]) for place, first in cleaned.items() if place)
    for first, then in pairs:
        # An account or role may have a finalizer too. It goes between the two.
        yield need._replace(first=first - then, then=then)
        yield need._replace(first=first & then, then=then - first)


def volumes_before_provisioners(context: PlanContext) -> Iterator[Finding]:
    stored = {obj.ref for obj in context.reach.of(kinds.CLAIM, kinds.VOLUME)}
    drivers = [*context.provisioners, *context.reach.of(kinds.CSI_DRIVER)]
    awaited = context.ownership.awaited.items()
    reclaimed = {ref for pair in awaited if pair[0].gk == kinds.VOLUME for ref in pair}
    reclaimed.update(volume.ref for volume in context.reach.of(kinds.VOLUME))
    if reclaimed:  # One that may do anything is a provisioner only perhaps.
        able = {w.ref for w, grant in context.grantees(kinds.VOLUME, "") if grant.deletes}
        yield Need(reclaimed, able, "after the volumes it may serve", Strength.HINT)
    mounting = {
        pod.ref
        for pod in (context.going(kinds.POD) if drivers else ())
        if any(use.ref.gk in (kinds.CLAIM, kinds.CSI_DRIVER) for use in workloads.uses(pod))
    }
    for driver in drivers:
        is_workload = workloads.is_workload(driver.ref)
        # An NFS server keeps the volumes that it hands out on a claim of its own.
        parts = context.parts(driver) if is_workload else set()
        own = parts.union(context.families([driver.ref]), *map(context.needed_by, parts & stored))
        # An operator that may delete volumes would only make its other claims again.
        is_driver = not is_workload or infrastructure.is_storage_driver(driver)
        if not (is_driver or reclaimed):
            continue
        first = ((stored if is_driver else reclaimed) | mounting) - own
        yield Need(first, [driver.ref], "after the volumes it serves", Strength.CONTROLLER)
        if is_workload:
            helpers = cleanup_dependencies(context, driver.ref)
            yield Need(first & stored, helpers, "cleanup may need it", Strength.HINT)
