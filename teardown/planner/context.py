"""Everything a rule may look at. Each part is worked out once, when first needed."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from teardown.analysis import infrastructure, registrations, workloads
from teardown.analysis.controllers import CLASSES, Controllers, Rights
from teardown.analysis.provenance import Provenance
from teardown.analysis.rbac import accounts, subjects_for
from teardown.analysis.references import References
from teardown.model import kinds
from teardown.model.actions import Item
from teardown.model.objects import Obj, by_ref
from teardown.model.refs import Ref
from teardown.model.request import Options
from teardown.model.snapshot import Check, Snapshot
from teardown.planner.findings import Finding
from teardown.planner.reach import leftovers
from teardown.planner.reach.options import purged, requested_instances
from teardown.planner.reach.ownership import Ownership
from teardown.planner.reach.picks import Picks, Source
from teardown.planner.reach.reach import Focus, Reach, Why

Rule = Callable[["PlanContext"], Iterable[Finding]]

# What belongs to any deletion, and what only planning adds.
_CONSEQUENCES = (
    leftovers.dependents_of_the_departed,
    leftovers.run_time_registrations,
    leftovers.account_tokens,
    leftovers.stopping_workloads,
)
_ADDITIONS = (leftovers.marked, leftovers.stores_of_the_departed, requested_instances, purged)


class Target(NamedTuple):
    description: str
    refs: tuple[Ref, ...]  # It has matched if any of these exists.
    hint: str = ""
    is_elsewhere: bool = False  # It named no namespace, and exists in another than the one tried.
    placed: tuple[Ref, ...] = ()  # Those of `refs` that named no namespace.


@dataclass
class Selection(Picks):
    """What the targets chose, with what the rules need to know about it."""

    targets: list[Target] = field(default_factory=list)
    namespace: str = ""  # In which a name on the command line is looked for.
    namespace_chosen: bool = True
    # What the target's hooks make. Picked or not, these are never someone else's.
    hooks: set[Ref] = field(default_factory=set)
    # A target removes what these manage, so deleting them needs no recipe and destroys nothing.
    paused_apps: set[Ref] = field(default_factory=set)
    # Finalizers that a recipe clears from objects that stay.
    released: set[tuple[Ref, str]] = field(default_factory=set)
    # The step that would run a release's pre-delete hooks, with that release's objects.
    pre_delete_hooks: dict[Ref, set[Ref]] = field(default_factory=dict)
    rules: list[Rule] = field(default_factory=list)
    recipes: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def add_target(self, target: Target, source: Source) -> None:
        self.targets.append(target)
        self.pick(target.refs, source)


class PlanContext:
    """A selection's reach in a snapshot, with the facts about it that several rules share."""

    def __init__(
        self, snapshot: Snapshot, selection: Selection, options: Options, focus: Focus | None = None
    ) -> None:
        self.snapshot = snapshot
        self.selection = selection
        self.options = options
        extensions = _CONSEQUENCES if focus else (*_CONSEQUENCES, *_ADDITIONS)
        self.reach = Reach(snapshot, selection, options, extensions, focus)
        self.controllers = Controllers(snapshot)
        self.rbac = self.controllers.rbac

    def with_selection(self, selection: Selection) -> "PlanContext":
        """Takes a selection that picks and keeps the same objects, so the reach still holds."""
        self.selection = self.reach.selection = selection
        return self

    @cached_property
    def ownership(self) -> Ownership:
        return Ownership(self.reach)

    def going(self, *gks: tuple[str, str]) -> list[Obj]:
        """The plan's objects of these kinds, with their bodies."""
        return by_ref(self.snapshot.detailed(Check.ORDER, self.reach.of(*gks)))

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
    def grantees(self) -> Rights:
        """Gives the plan's workloads that have some access to a kind in a namespace."""
        return self.controllers.rights_of(self.workloads)

    @cached_property
    def provenance(self) -> Provenance:
        """Its suspects are the target's own, not what a CRD or namespace merely takes along."""
        reach, foreign = self.reach, (Why.INSTANCE, Why.CONTENT)

        def own(objects: list[Obj]) -> list[Obj]:
            whys = (
                (o, (reach.entries[r].why for r in reach.chain(o.ref) if r in reach))
                for o in objects
            )
            return [obj for obj, found in whys if not any(why in foreign for why in found)]

        def requests() -> Iterator[tuple[Ref, Ref]]:
            references = References(reach.entries)
            yield from ((w.ref, part) for w in own(self.workloads) for part in self.parts(w))
            for obj in own(self.going(*self.custom_kinds)):
                yield from ((obj.ref, referent) for referent in references.referred_to_by(obj))

        return Provenance(self.controllers, own(self.workloads), requests)

    @cached_property
    def rbac_by_subject(self) -> dict[Ref, set[Ref]]:
        """The plan's bindings and roles, under each account that draws on them."""
        namespaces = {role.ref.namespace for role in self.reach.of(*kinds.ROLES)}
        if "" in namespaces:  # A ClusterRole can be bound anywhere.
            bindings = self.snapshot.bodies(Check.USERS, kinds.BINDINGS)
        else:
            bindings = [
                binding for namespace in namespaces for binding in self.rbac.bindings_in(namespace)
            ]
        index: dict[Ref, set[Ref]] = defaultdict(set)
        for binding in (*bindings, *self.going(*kinds.BINDINGS)):
            parts = {ref for ref in (binding.ref, *self.rbac.roles(binding)) if ref in self.reach}
            for account in accounts(binding) if parts else ():
                index[account] |= parts
        return index

    def rights(self, account: Ref) -> set[Ref]:
        """The plan's bindings and roles that an account draws on, also through its groups."""
        return {ref for each in subjects_for(account) for ref in self.rbac_by_subject.get(each, ())}

    @cached_property
    def provisioners(self) -> list[Obj]:
        """The plan's workloads that are storage drivers, or are expressly let delete volumes."""
        able = {w.ref for w, g in self.grantees(kinds.VOLUME, "") if g.explicit and g.deletes}
        return [w for w in self.workloads if w.ref in able or infrastructure.is_storage_driver(w)]

    def parts(self, workload: Obj) -> set[Ref]:
        """What a workload's Pods need of the plan's objects, RBAC included."""
        found = {use.ref for use in workloads.uses(workload) if use.ref in self.reach}
        found |= self.rights(workloads.account(workload))
        if workload.ref.gk == kinds.STATEFUL_SET:
            claims = workloads.claims_of(self.snapshot, workload)
            found.update(claim.ref for claim in claims if claim.ref in self.reach)
        return found

    def needed_by(self, ref: Ref) -> set[Ref]:
        """The plan's objects without which this one would not go on working."""
        obj = self.snapshot.detailed(Check.ORDER, [self.snapshot.by_ref[ref]])[0]
        found = {*infrastructure.parts(obj), *filter(None, registrations.services(obj))}
        if workloads.is_workload(ref):
            found |= self.parts(obj)
        elif ref.gk == kinds.ACCOUNT:
            found |= self.rbac_by_subject.get(ref, set())
        elif ref.gk in kinds.BINDINGS:
            found.update(self.rbac.roles(obj))
        elif ref.gk == kinds.SERVICE:
            found.update(backend.ref for backend in registrations.backends(self.snapshot, ref))
        elif ref.gk in CLASSES:
            found.update(self.last_controllers(obj))
        return {needed for needed in found if needed in self.reach}

    def last_controllers(self, of_class: Obj) -> list[Ref]:
        """The plan's workloads that serve a class, if it would have no others."""
        able = self.controllers.of_class(of_class) if self.workloads else []
        if of_class.ref in self.selection.picks:  # It was installed with its controller.
            able = [candidate for candidate in able if candidate.workload.ref in self.reach]
            able = [candidate for candidate in able if candidate.evidence] or able
        else:
            able = [candidate for candidate in able if candidate.evidence]
        refs = [candidate.workload.ref for candidate in able]
        return refs if all(ref in self.reach for ref in refs) else []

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
        pods = self.snapshot.with_uid(self.snapshot.caller.pod_uid)
        return self.families(workloads.top(self.snapshot, pod).ref for pod in pods)
