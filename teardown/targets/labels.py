"""Objects of every kind that carry given labels."""

import asyncio

from teardown.cluster.errors import ApiError
from teardown.cluster.survey import Survey
from teardown.model import kinds, words
from teardown.model.errors import BadInput
from teardown.model.objects import Obj
from teardown.model.request import Options, Targets
from teardown.model.snapshot import EVERYWHERE
from teardown.planner.reach.selection import Selection, Source

_KINDS_SHOWN = 12


async def select_labelled(
    survey: Survey, targets: Targets, _: Options, selection: Selection
) -> None:
    namespace = EVERYWHERE if targets.all_namespaces else targets.namespace
    for selector in targets.selectors:
        found = await labelled(survey, selection, selector, namespace)
        where = f"namespace {namespace}" if namespace else "the whole cluster"
        hint = "-A searches every namespace, and cluster-scoped kinds." if namespace else ""
        selection.add_target(
            f"labels {selector} in {where}", [o.ref for o in found], Source.MATCHED, hint
        )


async def labelled(
    survey: Survey, selection: Selection, selector: str, namespace: str
) -> list[Obj]:
    """Searches every kind. What could not be searched is recorded in the selection."""
    catalog = survey.snapshot.catalog
    forbidden: list[kinds.Kind] = []

    async def search(kind: kinds.Kind) -> list[Obj]:
        try:
            return (await survey.api.list_all(kind.gk, namespace, labelSelector=selector))[0]
        except ApiError as error:
            if error.status == 400:
                raise BadInput(f"'{selector}' is not a label selector: {error}") from None
            if error.status == 403:
                forbidden.append(kind)
            else:
                selection.unseen.append(f"{kind.resource} ({error})")
            return []

    searched = list(catalog.stored(namespaced=True if namespace else None))
    found = await asyncio.gather(*map(search, searched))
    # A kind that the caller may neither see nor delete was never theirs to remove.
    theirs = await survey.settle(
        lambda s: [k for k in forbidden if s.may("delete", k.gk, namespace)]
    )
    if len(forbidden) == len(searched):
        selection.unseen.append("every kind (forbidden)")
    selection.unseen += (f"{kind.resource} (forbidden)" for kind in theirs)
    # RBAC first: most applications have some, and the `edit` role does not show it.
    forbidden.sort(key=lambda kind: (kind.group != kinds.RBAC_GROUP, kind.resource))
    if skipped := [*sorted(catalog.dead), *(k.resource for k in forbidden if k not in theirs)]:
        selection.notes.append(
            f"Could not search {words.some(skipped, _KINDS_SHOWN)} for labels, "
            "so any of those stay."
        )
    return [obj for objects in found for obj in objects]
