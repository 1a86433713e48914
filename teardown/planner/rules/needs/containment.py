"""Owners, CRDs and namespaces."""

from collections import defaultdict
from collections.abc import Iterator

from teardown.model import kinds
from teardown.model.actions import Gate
from teardown.model.refs import Ref
from teardown.planner.context import Scene
from teardown.planner.findings import Check, Finding, Need


def instances_before_crds(scene: Scene) -> Iterator[Finding]:
    for crd in scene.reach.of(kinds.CRD):
        if kind := scene.snapshot.catalog.defined_by(crd.ref):
            instances = [obj.ref for obj in scene.reach.of(kind.gk)]
            yield Need(instances, [crd.ref], "after its instances")
            yield Check(crd.ref, Gate(*kind.gk))


def contents_before_namespaces(scene: Scene) -> Iterator[Finding]:
    contents: dict[str, list[Ref]] = defaultdict(list)
    for ref in scene.reach.entries:
        contents[ref.namespace].append(ref)
    for namespace in scene.reach.of(kinds.NAMESPACE):
        yield Need(contents[namespace.ref.name], [namespace.ref], "after its contents")
        yield Check(namespace.ref, Gate(namespace=namespace.ref.name))
