"""Everything a rule may look at. Each part is worked out once, when first needed."""

from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property

from teardown.analysis import workloads
from teardown.analysis.controllers import Controllers
from teardown.analysis.rbac import Grant, Rbac, accounts, subjects_for
from teardown.model import kinds
from teardown.model.actions import Item
from teardown.model.objects import Obj, by_ref
from teardown.model.refs import Ref
from teardown.model.request import Options
from teardown.model.snapshot import Snapshot
from teardown.planner.reach.leftovers import EXTENSIONS
from teardown.planner.reach.ownership import Ownership
from teardown.planner.reach.reach import Reach
from teardown.planner.reach.selection import Selection


class PlanContext:
    def __init__(self, snapshot: Snapshot, selection: Selection, options: Options) -> None:
        self.snapshot = snapshot
        self.selection = selection
        self.options = options
        self.reach = Reach(snapshot, selection, options, EXTENSIONS)
        self.access = Rbac(snapshot)
        self.controllers = Controllers(snapshot, self.access)

    def with_selection(self, selection: Selection) -> "PlanContext":
        """Takes a selection that picks and keeps the same objects, so the reach still holds."""
        self.selection = self.reach.selection = selection
        return self

    @cached_property
    def ownership(self) -> Ownership:
        return Ownership(self.reach)

    def going(self, *gks: tuple[str, str]) -> list[Obj]:
        """The plan's objects of these kinds, with their bodies."""
        return by_ref(self.snapshot.detailed(self.reach.of(*gks)))

    def items(self, refs: Iterable[Ref]) -> tuple[Item, ...]:
        entries, known = self.reach.entries, self.snapshot.by_ref
        return tuple(
            Item(ref, known[ref].uid, entries[ref].via if ref in entries else None)
            for ref in sorted(refs)
        )

    @cached_property
    def custom_kinds(self) -> list[tuple[str, str]]:
        return [gk for gk in self.reach.kinds() if kinds.is_custom(gk[0])]

    @cached_property
    def workloads(self) -> list[Obj]:
        """The plan's workloads, leaving out those that another workload made."""
        return [
            obj
            for obj in self.going(*kinds.WORKLOADS)
            if workloads.is_top(self.snapshot, obj) and not obj.finished
        ]

    @cached_property
    def _workloads_by_subject(self) -> dict[Ref, list[Obj]]:
        index = defaultdict(list)
        for workload in self.workloads:
            for subject in subjects_for(workloads.account(workload)):
                index[subject].append(workload)
        return index

    def grantees(self, gk: tuple[str, str], namespace: str) -> list[tuple[Obj, Grant]]:
        """The plan's workloads that have some access to a kind in a namespace."""
        grants = self.access.grants(gk, namespace) if self.workloads else []
        index = self._workloads_by_subject
        return [(workload, grant) for grant in grants for workload in index.get(grant.account, ())]

    @cached_property
    def rbac_by_subject(self) -> dict[Ref, set[Ref]]:
        """The plan's bindings and roles, under each account that draws on them."""
        namespaces = {role.ref.namespace for role in self.reach.of(*kinds.ROLES)}
        if "" in namespaces:  # A ClusterRole can be bound anywhere.
            bindings = self.snapshot.bodies(kinds.BINDINGS)
        else:
            bindings = [
                binding
                for namespace in namespaces
                for binding in self.access.bindings_in(namespace)
            ]
        index: dict[Ref, set[Ref]] = defaultdict(set)
        for binding in (*bindings, *self.going(*kinds.BINDINGS)):
            parts = {ref for ref in (binding.ref, *self.access.roles(binding)) if ref in self.reach}
            for account in accounts(binding) if parts else ():
                index[account] |= parts
        return index

    def parts(self, workload: Obj) -> set[Ref]:
        """What a workload's Pods need of the plan's objects, RBAC included."""
        found = {use.ref for use in workloads.uses(workload) if use.ref in self.reach}
        for subject in subjects_for(workloads.account(workload)):
            found.update(self.rbac_by_subject.get(subject, ()))
        if workload.ref.gk == kinds.STATEFUL_SET:
            claims = workloads.claims_of(self.snapshot, workload)
            found.update(claim.ref for claim in claims if claim.ref in self.reach)
        return found

    def families(self, refs: Iterable[Ref]) -> set[Ref]:
        """The same objects, with the Pods of those that are workloads."""
        known = self.snapshot.by_ref
        found = set(refs)
        for ref in [ref for ref in found if workloads.is_workload(ref)]:
            found.update(obj.ref for obj in workloads.family(self.snapshot, known[ref]))
        return found

    @cached_property
    def own_workloads(self) -> set[Ref]:
        """The Pod that this program runs in, with the Job or other workload around it."""
        uid = self.snapshot.caller.pod_uid
        pod = self.snapshot.by_uid.get(uid)
        family = workloads.family(self.snapshot, workloads.top(self.snapshot, pod)) if pod else []
        return {obj.ref for obj in family}
