"""Finds the recipes that a plan touches, and lets their routes change it."""

from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import fields, replace
from functools import partial
from typing import Any

from teardown.model import kinds, words
from teardown.model.objects import Obj, dig
from teardown.model.plan import Risk
from teardown.model.recipe import DeleteStep, Destroys, JobStep, Recipe, Route
from teardown.model.refs import Ref
from teardown.model.request import Options
from teardown.model.selectors import Selector, values_at
from teardown.model.snapshot import Snapshot
from teardown.planner.context import Scene
from teardown.planner.findings import Finding
from teardown.planner.reach.selection import Selection, Source
from teardown.planner.rules.recipes.finding import applies, find, gaps
from teardown.planner.rules.recipes.jobs import left_behind
from teardown.planner.rules.recipes.steps import released, sequence
from teardown.planner.rules.recipes.unlistable import doubts
from teardown.planner.rules.risks.common import allow, chains, keep


def scene_with_recipes(
    snapshot: Snapshot, selection: Selection, options: Options, recipes: Sequence[Recipe]
) -> Scene:
    scene = Scene(snapshot, selection, options)
    waiting = list(recipes)
    # One recipe can add objects that another knows about.
    while recipe := next((r for r in waiting if _may_match(scene, r)), None):
        waiting.remove(recipe)
        scene = _apply(scene, recipe)
    return scene


def _may_match(scene: Scene, recipe: Recipe) -> bool:
    return bool(_armed(scene, recipe.match) or gaps(scene, recipe.match, "plan"))


def _armed(scene: Scene, selectors: Sequence[Selector]) -> list[Obj]:
    found = find(scene, selectors, "plan")
    return [obj for obj in found if obj.ref not in scene.selection.disarmed]


def _apply(scene: Scene, recipe: Recipe) -> Scene:
    destroy = recipe.destroy if scene.options.purge else None
    route = destroy or recipe.preserve
    old = scene.selection
    selection = replace(old, **{f.name: copy(getattr(old, f.name)) for f in fields(old)})
    selection.recipes.append(f"{recipe.name} ({'destroying' if destroy else 'preserving'} route)")
    for also in (clause for clause in route.also if applies(scene, clause)):
        selection.pick((obj.ref for obj in find(scene, also.objects, "cluster")), Source.LISTED)
    for kept in (clause for clause in route.keep if applies(scene, clause)):
        reason = f"recipe {recipe.name}: {kept.why}"
        selection.kept |= {obj.ref: reason for obj in find(scene, kept.objects, "cluster")}
    for step in route.steps:
        if isinstance(step, JobStep) and applies(scene, step):
            selection.pick(left_behind(recipe, step, scene), Source.LISTED)
    if (selection.picks, selection.kept) != (old.picks, old.kept):
        scene = Scene(scene.snapshot, selection, scene.options)
    else:
        scene = scene.with_selection(selection)

    for detach in (clause for clause in route.detach if applies(scene, clause)):
        selection.detached.update(obj.ref for obj in find(scene, detach.objects, "plan"))
    for step in (step for step in route.steps if applies(scene, step)):
        if isinstance(step, DeleteStep) and step.before_instances:
            crds = (obj.ref for obj in find(scene, step.objects, "plan"))
            selection.crds_first.update(ref for ref in crds if ref.gk == kinds.CRD)
        selection.released |= released(scene, step)
    selection.rules += (
        partial(rule, recipe, route) for rule in (sequence, _refusals, _destruction, doubts)
    )
    return scene


def _refusals(recipe: Recipe, route: Route, scene: Scene) -> Iterator[Finding]:
    for clause in route.refuse:
        if applies(scene, clause) and (found := find(scene, clause.objects, "cluster")):
            refs = [obj.ref for obj in found]
            summary = f"Recipe {recipe.name} stops for {words.describe(refs)}: {clause.why}"
            remedies = (allow("Go on anyway", clause.risk),) if clause.risk else ()
            yield Risk(clause.risk or "recipe", summary, chains(scene, refs), remedies)


def _destruction(recipe: Recipe, route: Route, scene: Scene) -> Iterator[Finding]:
    for clause in (clause for clause in route.destroys if applies(scene, clause)):
        armed = {obj.ref: _managed(scene, obj, clause) for obj in _armed(scene, clause.objects)}
        paths = {(*scene.reach.chain(ref), *path) for ref, found in armed.items() for path in found}
        if paths:
            doomed = words.describe({path[-1] for path in paths})
            causes = [ref for ref, found in armed.items() if found]
            remedies = (allow("Destroy that", "managed-data"), keep(scene, "Leave that", causes))
            summary = f"By recipe {recipe.name}, this destroys {doomed}: {clause.why}"
            yield Risk("managed-data", summary, tuple(sorted(paths)), remedies)


def _managed(scene: Scene, obj: Obj, clause: Destroys) -> list[tuple[Ref, ...]]:
    if clause.namesake:
        served = Selector(clause.namesake).kinds(scene.snapshot.catalog)
        refs = [kind.ref(obj.ref.namespace, obj.ref.name) for kind in served]
        return [(ref,) for ref in refs if not scene.snapshot.is_absent(ref)] if refs else [()]
    if clause.inventory is None:
        return [()]
    entries = values_at(scene.snapshot.detailed([obj])[0].body, clause.inventory)
    listed = [ref for ref in map(inventory_ref, entries) if ref]
    # A lost status, or a slip in the path, is no proof that it manages nothing.
    return [(ref,) for ref in listed if ref not in scene.reach] if listed else [()]


def inventory_ref(entry: Any) -> Ref | None:
    """Reads an object reference, or the text form `namespace_name_group_kind`."""
    if isinstance(entry, str) and entry.count("_") >= 3:
        namespace, _, rest = entry.partition("_")
        name, group, kind = rest.rsplit("_", 2)
        return Ref(group, kind, namespace, name.replace("__", ":"))
    meta = dig(entry, "metadata") or entry
    if not (dig(entry, "kind") and dig(meta, "name")):
        return None
    group = entry.get("group") or entry.get("apiVersion", "").rpartition("/")[0]
    return Ref(group, entry["kind"], meta.get("namespace") or "", meta["name"])
