"""What would go, or should go, but could not be listed. A failed list is never read as empty."""

from collections.abc import Iterator

from teardown.model import kinds, words
from teardown.model.plan import Remedy, Risk
from teardown.model.refs import Ref
from teardown.model.snapshot import EVERYWHERE, Listing
from teardown.planner.context import Scene
from teardown.planner.findings import Finding, Note
from teardown.planner.rules.risks.common import allow, chains, keep

Gap = tuple[Ref | None, str]  # The object whose contents are in doubt, and why.


def unseen(scene: Scene) -> Iterator[Finding]:
    gaps = [*_in_namespaces(scene), *_in_crds(scene), *_behind_dead_services(scene)]
    gaps += [(None, text) for text in scene.selection.unseen]
    if not gaps:
        return
    holders = {holder for holder, _ in gaps if holder}
    subject = f"what {words.describe(holders)} would take along" if holders else "the target"
    remedies: tuple[Remedy, ...] = (allow("Go on without seeing it", "unseen"),)
    if holders:
        remedies += (keep(scene, "Leave it", holders),)
    causes = words.some(sorted({cause for _, cause in gaps}))
    yield Risk(
        "unseen",
        f"Part of {subject} could not be listed: {causes}.",
        chains(scene, holders),
        remedies,
    )


def unsearched(scene: Scene) -> Iterator[Finding]:
    """Dependents that cannot be listed are still collected, so the review has to say so."""
    snapshot = scene.snapshot
    homes = {ref.namespace for ref in scene.reach.entries}
    missed = {
        kind.resource
        for query, failure in snapshot.answers.items()
        if failure and isinstance(query, Listing) and query.namespace in homes
        if (kind := snapshot.catalog.get(query.gk))
        and (query.namespace or not kind.namespaced or "" in homes)
    }
    if missed:
        yield Note(f"Could not look for dependents or users among {words.some(sorted(missed))}.")


def _cause(scene: Scene, kind: kinds.Kind, namespace: str) -> str | None:
    failure = scene.snapshot.failure(kind.gk, namespace)
    if failure is None:
        return None
    return f"{kind.resource} ({'forbidden' if failure.forbidden else failure.message})"


def _outside_dead_services(scene: Scene) -> list[str]:
    dead = sorted(scene.snapshot.catalog.dead)
    return [name for name in dead if Ref(*kinds.API_SERVICE, "", name) not in scene.reach]


def _in_namespaces(scene: Scene) -> Iterator[Gap]:
    for namespace in scene.reach.of(kinds.NAMESPACE):
        for kind in scene.snapshot.catalog.stored(namespaced=True):
            if cause := _cause(scene, kind, namespace.ref.name):
                yield namespace.ref, cause
        for name in _outside_dead_services(scene):
            yield namespace.ref, f"APIService {name} does not answer, and will stall the namespace"


def _in_crds(scene: Scene) -> Iterator[Gap]:
    for crd in scene.going(kinds.CRD):
        if kind := scene.snapshot.catalog.defined_by(crd.ref):
            if cause := _cause(scene, kind, EVERYWHERE):
                yield crd.ref, cause
        elif crd.condition("Established").get("status") == "True" and not crd.terminating:
            yield crd.ref, f"no version of {crd.ref.name} is served"


def _behind_dead_services(scene: Scene) -> Iterator[Gap]:
    catalog = scene.snapshot.catalog
    for name in _outside_dead_services(scene):
        group = name.partition(".")[2]
        if any(ref.group == group and not catalog.get(ref.gk) for ref in scene.selection.picks):
            yield None, f"APIService {name} does not answer"
