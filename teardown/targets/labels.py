"""Objects of every kind that carry given labels."""

from collections.abc import Iterator
from functools import partial

from teardown.cluster.survey import Survey
from teardown.model import words
from teardown.model.kinds import Kind
from teardown.model.objects import selects
from teardown.model.refs import Ref
from teardown.model.request import Options, Targets
from teardown.model.snapshot import EVERYWHERE, Check, Forbidden, Snapshot, Unseen
from teardown.parsing.label_selectors import parse_selector
from teardown.planner.context import PlanContext, Selection, Target
from teardown.planner.findings import Finding, Note
from teardown.planner.reach.picks import Source


async def select_labelled(
    survey: Survey, targets: Targets, _: Options, selection: Selection
) -> None:
    namespace = EVERYWHERE if targets.all_namespaces else targets.namespace
    for selector in targets.selectors:
        refs = await survey.settle(partial(_matches, selector, namespace))
        hint = "-A searches every namespace, and cluster-scoped kinds." if namespace else ""
        elsewhere = set()
        if namespace and not (refs or targets.namespace_chosen):
            found = await survey.settle(partial(_matches, selector, EVERYWHERE))
            if elsewhere := {ref.namespace for ref in found} - {""}:
                hint = f"There are matches in namespace {words.some(sorted(elsewhere))}."
        where = f"namespace {namespace}" if namespace else "the whole cluster"
        selection.add_target(
            Target(f"labels {selector} in {where}", refs, hint, bool(elsewhere)), Source.MATCHED
        )
        selection.rules.append(partial(_gaps, selector, namespace))


def _search(selector: str, namespace: str, snapshot: Snapshot) -> dict[Kind, Unseen | None]:
    """The planner goes on to list all of one namespace, so only a wider search is narrowed."""
    return {
        kind: snapshot.unlisted(kind.gk, namespace)
        if namespace
        else snapshot.search(kind.gk, namespace, selector)
        for kind in snapshot.catalog.stored(namespaced=True if namespace else None)
    }


def _matches(selector: str, namespace: str, snapshot: Snapshot) -> tuple[Ref, ...]:
    wanted = parse_selector(selector)
    found = (
        o for k in _search(selector, namespace, snapshot) for o in snapshot.known(k.gk, namespace)
    )
    return tuple(obj.ref for obj in found if selects(wanted, obj.labels))


def _gaps(selector: str, namespace: str, context: PlanContext) -> Iterator[Finding]:
    snapshot, answers = context.snapshot, _search(selector, namespace, context.snapshot)
    is_blind = all(isinstance(why, Forbidden) for why in answers.values())
    for kind, why in answers.items():
        # A kind that the caller may neither see nor delete was never theirs to remove.
        is_theirs = isinstance(why, Forbidden) and snapshot.may("delete", kind.gk, namespace)
        if not snapshot.wanted:
            snapshot.note_gap(Check.TARGET if is_theirs or is_blind else Check.LABELS, kind.gk, why)
    if dead := words.some(sorted(snapshot.catalog.dead)):
        yield Note(f"Could not search {dead} for labels, so any of those stay.")
