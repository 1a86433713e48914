"""Whatever a cleanup acts with outlives it: accounts, their rights, and what reclaims a volume."""

from collections import defaultdict
from collections.abc import Iterator

from teardown.analysis import cascade, workloads
from teardown.model import kinds
from teardown.model.conventions import has_cleanup
from teardown.model.refs import Ref
from teardown.planner.context import PlanContext
from teardown.planner.findings import Finding, Need, Strength
from teardown.planner.rules.needs.controllers import cleanup_dependencies

_ACCESS = (kinds.ACCOUNT, *kinds.ROLES, *kinds.BINDINGS)


def cleanups_before_their_rights(context: PlanContext) -> Iterator[Finding]:
    """The plan's own workloads keep their rights by other rules. This is for everyone else's.

    A controller may be out of sight, or act as another account, so only the rights of the
    plan's own workloads are known to be of no use to it.
    """
    access = {obj.ref for obj in context.reach.of(*_ACCESS)}
    objects = (entry.obj for entry in context.reach.entries.values() if access)
    cleaned = [
        o for o in objects if o.ref not in access and (has_cleanup(o) or cascade.holds_data(o.ref))
    ]
    if not cleaned:
        return
    own = {workloads.account(workload) for workload in context.workloads}
    others = (rights for subject, rights in context.rbac_by_subject.items() if subject not in own)
    then = access.difference(own, *map(context.rights, own)).union(*others)
    accounts = [obj for obj in context.reach.of(kinds.ACCOUNT) if obj.ref in then]
    then.update(token.ref for obj in accounts for token in context.reach.keep_policy.tokens(obj))
    yield Need([obj.ref for obj in cleaned], then, "cleanup may need it", Strength.HINT)

    served: dict[Ref, set[Ref]] = defaultdict(set)
    for obj in cleaned:
        for grant in context.controllers.writers_of(obj):
            if grant.explicit and grant.account not in own:
                served[grant.account].add(obj.ref)
    for account, first in served.items():
        rights = {account, *context.rights(account)}
        yield Need(first, rights, "after the cleanup that acts with it", Strength.READER)


def volumes_before_provisioners(context: PlanContext) -> Iterator[Finding]:
    stored = {obj.ref for obj in context.reach.of(kinds.CLAIM, kinds.VOLUME)}
    drivers = [*context.provisioners, *context.reach.of(kinds.CSI_DRIVER)]
    if stored:  # One that may do anything is a provisioner only perhaps.
        able = {w.ref for w, grant in context.grantees(kinds.VOLUME, "") if grant.deletes}
        yield Need(stored, able, "after the volumes it may serve", Strength.HINT)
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
        first = (stored | mounting) - own
        yield Need(first, [driver.ref], "after the volumes it serves", Strength.CONTROLLER)
        if is_workload:
            helpers = cleanup_dependencies(context, driver.ref)
            yield Need(stored - own, helpers, "cleanup may need it", Strength.HINT)
