"""What a plan could not see. A list that failed, or was forbidden, is never read as empty."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from msgspec.structs import replace

from teardown.analysis import cascade
from teardown.analysis.graphs import related
from teardown.model import kinds, words
from teardown.model.kinds import Catalog
from teardown.model.plan import Risk
from teardown.model.refs import GroupKind, Ref
from teardown.model.risks import RiskName
from teardown.model.snapshot import EVERYWHERE, Check, Failed, Forbidden, Unseen
from teardown.planner.context import PlanContext
from teardown.planner.findings import Finding, Note
from teardown.planner.reach.reach import Why
from teardown.planner.rules.risks.common import allow, keep

# Nothing makes dependents for these unasked, so orphaning keeps data safe and leaks nothing.
_INERT = (kinds.CONFIG_MAP, kinds.SECRET)
_WIDE_HOLDERS = (kinds.NAMESPACE, kinds.CRD, *(cascade.STORES.keys() - {kinds.VOLUME}))
_KINDS_SHOWN = 12


class _Gap(NamedTuple):
    holder: Ref | None  # The object that may take something along unseen.
    subject: Ref  # What could not be listed. A name of `*` stands for a whole kind.
    text: str


def _gap(holder: Ref | None, gk: GroupKind, unseen: Unseen) -> _Gap:
    return _Gap(holder, Ref(*gk, "", "*"), str(unseen))


def unseen(context: PlanContext) -> Iterator[Finding]:
    """Runs after every other rule, since it answers for the lists that they went without."""
    gaps = [*_in_namespaces(context), *_in_crds(context), *_behind_dead_services(context)]
    gaps += (gap for gap in _hiding_data(context) if not _can_go_alone(context, gap))
    for check, found in context.snapshot.gaps.items():
        is_vital = check in (Check.TARGET, Check.RECIPE)
        if check != Check.HINT:
            gaps += (
                _gap(None, gk, why)
                for gk, why in found.items()
                if is_vital or isinstance(why, Failed)
            )
            yield from () if is_vital else _not_made(check, context.snapshot.catalog, found)
    if dead := _outside_dead_services(context) if context.reach.entries else []:
        yield Note(f"Could not look behind {words.some(dead)}, which does not answer.")
    if not gaps:
        return
    holders = {gap.holder for gap in gaps if gap.holder}
    subject = f"what {words.describe(holders)} would take along" if holders else "the cluster"
    remedies = [allow("Go on without seeing it", RiskName.UNSEEN)]
    # Leaving the holders helps only if nothing else is in doubt.
    if {gap.subject for gap in gaps} <= {gap.subject for gap in gaps if gap.holder}:
        remedies.append(keep(context, "Leave it", holders))
    chain = context.reach.chain
    paths = {(*(chain(g.holder) if g.holder else ()), g.subject) for g in gaps}
    summary = (
        f"Part of {subject} could not be listed: {words.some(sorted({g.text for g in gaps}))}."
    )
    yield Risk(RiskName.UNSEEN, summary, tuple(sorted(paths)), tuple(remedies))


def _not_made(check: Check, catalog: Catalog, gaps: dict[GroupKind, Unseen]) -> Iterator[Note]:
    forbidden = [catalog.kinds[gk] for gk, why in gaps.items() if isinstance(why, Forbidden)]
    # A user of one namespace may read no cluster-scoped kind, and naming them all would bury the
    # rest. RBAC comes next: most applications have some, and the `edit` role does not show it.
    wide = [kind for kind in forbidden if not kind.namespaced]
    wide = wide if len(wide) > _KINDS_SHOWN else []
    forbidden.sort(
        key=lambda kind: (
            kind.group != kinds.RBAC_GROUP,
            not kinds.is_custom(kind.group),
            kind.resource,
        )
    )
    names = ["cluster-scoped kinds"] * bool(wide) + [k.resource for k in forbidden if k not in wide]
    if names:
        yield Note(f"Could not {check.value}: you may not read {words.some(names, _KINDS_SHOWN)}.")


def deleted_alone(context: PlanContext) -> set[Ref]:
    """Objects to delete with orphan propagation, so that no claim can go with them unseen."""
    holders = {g.holder for g in _hiding_data(context) if g.holder and _can_go_alone(context, g)}
    return holders.union(*map(context.ownership.roots, holders))


def _can_go_alone(context: PlanContext, gap: _Gap) -> bool:
    """A namespace's editor can see few custom kinds, and must still get an ordinary app removed.

    Not an object with a cleanup, which may delete more, nor a likely owner of unlisted claims.
    """
    if gap.holder is None or gap.holder.gk in _INERT:
        return gap.holder is not None
    is_plain = gap.holder.namespace and not context.reach.entries[gap.holder].obj.finalizers
    return bool(is_plain) and gap.subject.gk != kinds.CLAIM and _is_confined(context)


def _is_confined(context: PlanContext) -> bool:
    return not context.snapshot.may("list", kinds.POD)


def _hiding_data(context: PlanContext) -> Iterator[_Gap]:
    """Owners that may have a claim or snapshot among their descendants, out of sight."""
    snapshot, reach = context.snapshot, context.reach
    owners: dict[str, list[Ref]] = defaultdict(list)
    for ref, entry in reach.entries.items():
        # A namespace answers for its own claims, and a stopping Pod goes whatever is done.
        is_moot = ref.gk == kinds.NAMESPACE or entry.why in (Why.ALONG, Why.STOPPING)
        if not (is_moot or entry.obj.terminating or context.options.orphan):
            owners[ref.namespace].append(ref)
    for namespace, refs in owners.items():
        if why := snapshot.unlisted(kinds.CLAIM, namespace):
            yield from (_gap(ref, kinds.CLAIM, why) for ref in refs)
        # Workloads and Services hardly ever own a custom resource.
        suspects = [ref for ref in refs if kinds.is_custom(ref.group) or ref.gk in _INERT]
        for gk in (*cascade.BINDINGS, *(() if namespace else _WIDE_HOLDERS)) if suspects else ():
            if gk != kinds.CLAIM and (why := snapshot.unlisted(gk, namespace)):
                yield from (_gap(ref, gk, why) for ref in suspects if ref.gk not in _INERT)
        stored = (o for gk in cascade.BINDINGS for o in snapshot.known(gk, namespace))
        for obj in related((o for o in stored if o.ref not in reach), snapshot.owners):
            for owner in (owner for owner in obj.owners if not snapshot.owner(owner)):
                found = snapshot.lookup(snapshot.owner_ref(obj, owner))
                if service := found is None and snapshot.catalog.dead_service(owner.group):
                    found = Failed(owner.kind, f"APIService {service} does not answer")
                if isinstance(found, Unseen):
                    holders = suspects if _is_confined(context) else refs
                    yield from (_gap(ref, owner.gk, found) for ref in holders)


def _outside_dead_services(context: PlanContext) -> list[Ref]:
    dead = (Ref(*kinds.API_SERVICE, "", name) for name in sorted(context.snapshot.catalog.dead))
    return [ref for ref in dead if ref not in context.reach]


def _in_namespaces(context: PlanContext) -> Iterator[_Gap]:
    for namespace in context.reach.of(kinds.NAMESPACE):
        for kind in context.snapshot.catalog.stored(namespaced=True):
            if why := context.snapshot.unlisted(kind.gk, namespace.ref.name):
                yield _gap(namespace.ref, kind.gk, why)
        for ref in _outside_dead_services(context):
            yield _Gap(namespace.ref, ref, f"{ref} does not answer, and will stall the namespace")


def _in_crds(context: PlanContext) -> Iterator[_Gap]:
    for crd in context.going(kinds.CRD):
        if kind := context.snapshot.catalog.defined_by(crd.ref):
            if why := context.snapshot.unlisted(kind.gk, EVERYWHERE):
                yield _gap(crd.ref, kind.gk, why)
        elif crd.condition("Established").get("status") == "True" and not crd.terminating:
            subject = replace(crd.ref, name=f"{crd.ref.name}/*")
            yield _Gap(crd.ref, subject, f"no version of {crd.ref.name} is served")


def _behind_dead_services(context: PlanContext) -> Iterator[_Gap]:
    catalog = context.snapshot.catalog
    for service in _outside_dead_services(context):
        group = service.name.partition(".")[2]
        if any(ref.group == group and not catalog.get(ref.gk) for ref in context.reach.picks):
            yield _Gap(None, service, f"{service} does not answer")
