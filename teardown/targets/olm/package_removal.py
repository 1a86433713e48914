"""OLM v0: the order in which a package goes.

OLM rebuilds an operator's parts while its CSV exists, and destroys them all at once when it
goes. So the parts are cut loose, the CSV is deleted, and then they go in their own order.
"""

from collections.abc import Iterator
from functools import partial

from teardown.model import kinds, words
from teardown.model.refs import Ref
from teardown.model.request import Options
from teardown.planner.context import PlanContext, Selection, Target
from teardown.planner.findings import Finding, Need, Note, Strength
from teardown.planner.reach.picks import Source
from teardown.targets.olm import marks
from teardown.targets.olm.package import Package

# The finalizer of a CSV deletes these by their owner label, along with the webhooks.
_CLUSTER_RBAC = (kinds.CLUSTER_ROLE, kinds.CLUSTER_ROLE_BINDING)


def add_package(package: Package, options: Options, selection: Selection) -> None:
    records = [obj.ref for obj in (*package.subscriptions, *package.csvs)]
    rest = [*package.copies, *package.views]
    if not options.orphan:
        rest += package.parts
        selection.detached.update(package.collected)
    purged = package.crds if options.purge and not options.orphan else []
    for crd in set(package.crds).difference(purged, selection.picks):
        selection.pick_unless(crd, lambda _: "OLM leaves CRDs; --purge removes them")
    description = f"OLM package {package.namespace}/{package.name}"
    selection.add_target(Target(description, (*records, *rest, *purged)), Source.MATCHED)
    selection.pick(records, Source.NAMED)
    selection.rules += (partial(_order, package), partial(_views_last, package))


def _order(package: Package, context: PlanContext) -> Iterator[Finding]:
    reach = context.reach
    subscriptions = [obj.ref for obj in package.subscriptions]
    csvs = [obj.ref for obj in package.csvs if obj.ref in reach]
    parts = [ref for ref in (*package.parts, *package.copies, *package.crds) if ref in reach]
    parts = [ref for ref in parts if ref.gk != marks.INSTALL_PLAN]
    instances = _instances(package, context)

    # CRDs that stay get the label too, so that a later --purge can tell them from required ones.
    going = [*csvs, *parts, *(ref for ref in package.views if ref in reach)]
    labelling = marks.lay_trail(context, {*going, *package.crds}, package.trail_name)
    for task in labelling:
        yield task
        yield Need([task.ref], [*subscriptions, *going], "after its parts are labelled")
    yield Need(subscriptions, [*instances, *csvs], "after the Subscription", Strength.INDIRECT)
    # Its webhooks, APIServices and converters go with the CSV.
    yield Need(instances, csvs, "after what it serves", Strength.CONTROLLER)
    yield Need(csvs, parts, "after the CSV, which would rebuild it", Strength.INDIRECT)

    exposed = [
        ref
        for ref in package.owner_labelled
        if not ref.namespace and (ref.gk in _CLUSTER_RBAC or ref not in reach)
    ]
    title = "Hide {} from the CSV's finalizer"
    for task in marks.relabel(context, title, exposed if csvs else [], {marks.OWNER: None}):
        yield task
        first = [*subscriptions, *instances, *(earlier.ref for earlier in labelling)]
        yield Need(first, [task.ref], "just before the CSV goes", Strength.CONTROLLER)
        yield Need([task.ref], csvs, "after its cluster-wide parts are hidden")
    for crd, csv in sorted(package.shared_crds.items()):
        if crd not in reach:
            yield Note(f"{crd} stays, since {csv} also needs it.")


def _instances(package: Package, context: PlanContext) -> list[Ref]:
    defined = map(context.snapshot.catalog.defined_by, (*package.crds, *package.shared_crds))
    found = context.reach.of(*(kind.gk for kind in defined if kind))
    return sorted({obj.ref for obj in found} - set(package.parts))


def _views_last(package: Package, context: PlanContext) -> Iterator[Finding]:
    """OLM remakes the Operator while anything carries its label, a CRD that stays included."""
    views = [ref for ref in package.views if ref in context.reach]
    labelled = {obj.ref for obj in package.labelled}
    csvs = [obj.ref for obj in (*package.subscriptions, *package.csvs)]
    if not views:
        return
    staying = {ref for ref in labelled if ref not in context.reach}
    title = f"Take the label of {words.some(views)} off {{}}"
    tasks = list(marks.relabel(context, title, staying, {package.label: None}))
    yield from tasks
    steps = [task.ref for task in tasks]
    yield Need(csvs, steps, "after the CSV, which would label it again", Strength.INDIRECT)
    first = [*labelled, *csvs, *package.parts, *steps]
    yield Need(first, views, "after all that it lists", Strength.INDIRECT)
