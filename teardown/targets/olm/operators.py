"""`--operator`: an OLM v0 package, or an OLM v1 ClusterExtension."""

from functools import partial

from teardown.cluster.survey import Survey
from teardown.model import words
from teardown.model.errors import BadInput
from teardown.model.request import Options, Targets
from teardown.model.snapshot import Check, Snapshot
from teardown.planner.context import Selection, Target
from teardown.planner.reach.picks import Source
from teardown.targets.names import Address, parse_address
from teardown.targets.olm import marks
from teardown.targets.olm.extension import Extension
from teardown.targets.olm.package import Package
from teardown.targets.olm.package_removal import add_package

_V0, _V1 = "package", "clusterextension"


async def select_operators(
    survey: Survey, targets: Targets, options: Options, selection: Selection
) -> None:
    for text in dict.fromkeys(targets.operators):
        address = parse_address("--operator", text, (_V0, _V1), targets.namespace)
        kind = address.kind or (_V0 if "/" in text else "")
        package = extension = None
        if kind != _V1:
            package = await survey.settle(partial(Package, address.name, address.namespace))
        if kind != _V0:
            extension = await survey.settle(partial(Extension, address.name))
        if package and extension:
            raise BadInput(
                f"--operator {text} could mean two operators. "
                f"Give --operator {_V0}/{text} or --operator {_V1}/{text}."
            )
        if package:
            add_package(package, options, selection)
        elif extension:
            extension.add_to(selection, options)
        else:
            hint, elsewhere = await survey.settle(partial(_near_match, address))
            description = f"operator {address.name} in namespace {address.namespace}"
            selection.add_target(
                Target(description, (), hint, elsewhere and address.is_guess), Source.NAMED
            )


def _near_match(address: Address, snapshot: Snapshot) -> tuple[str, bool]:
    if not any(map(snapshot.catalog.get, (marks.SUBSCRIPTION, marks.EXTENSION))):
        return "The cluster has no OLM.", False
    choices = [
        f"{obj.ref.namespace}/{obj.field('spec', 'name')}"
        for obj in snapshot.bodies(Check.HINT, [marks.SUBSCRIPTION])
        if address.name in (obj.ref.name, obj.field("spec", "name"))
    ]
    elsewhere = any(not choice.startswith(f"{address.namespace}/") for choice in choices)
    choices += [
        obj.ref.name
        for obj in snapshot.bodies(Check.HINT, [marks.EXTENSION])
        if obj.field("spec", "source", "catalog", "packageName") == address.name
    ]
    return f"Did you mean --operator {words.some(sorted(choices))}?" if choices else "", elsewhere
