"""The product that a recipe describes."""

from collections.abc import Iterable, Iterator
from functools import partial

from teardown.cluster.survey import Survey
from teardown.model import kinds, words
from teardown.model.errors import BadInput
from teardown.model.objects import Obj
from teardown.model.plan import Remedy, Risk
from teardown.model.recipe import Recipe
from teardown.model.request import Options, Targets
from teardown.model.risks import RiskName
from teardown.model.selectors import Selector
from teardown.model.snapshot import Check
from teardown.planner.context import PlanContext, Selection, Target
from teardown.planner.findings import Finding, Note
from teardown.planner.reach.picks import Source
from teardown.planner.rules.recipes.finding import find
from teardown.planner.rules.risks.common import chains, keep
from teardown.recipes import validation
from teardown.recipes.loader import built_in, reject
from teardown.targets.helm.release import release_of


def recipes_in_force(targets: Targets, options: Options) -> list[Recipe]:
    """A user's recipe replaces a built-in one of the same name. A named one always counts."""
    shipped = {r.name: r for r in built_in() if not options.no_recipes or r.name in targets.recipes}
    return list((shipped | {recipe.name: recipe for recipe in targets.user_recipes}).values())


async def select_products(
    survey: Survey, targets: Targets, options: Options, selection: Selection
) -> None:
    catalog = survey.snapshot.catalog
    for source, recipe in zip(targets.recipe_files, targets.user_recipes, strict=False):
        reject(source, validation.against_cluster(recipe, catalog))
        if absent := [s.kind for _, s in validation.selectors(recipe) if not s.kinds(catalog)]:
            selection.notes.append(f"{source} names {words.some(absent)}, not served here.")
    known = {recipe.name: recipe for recipe in recipes_in_force(targets, options)}
    for name in targets.recipes:
        if name not in known:
            raise BadInput(
                f"There is no recipe or file '{name}'. `teardown recipes` lists the recipes."
            )
        if known[name].select:
            await _select(survey, known[name], selection)
    if targets.recipes and not selection.targets:
        raise BadInput(
            f"Recipe {targets.recipes[0]} has no `select`, so it names nothing to remove. "
            "Add one, or give a target too."
        )


async def _select(survey: Survey, recipe: Recipe, selection: Selection) -> None:
    controllers = [part for part in recipe.match if _names_workloads(survey, part)]
    selection.rules += (partial(_missed, recipe, controllers), partial(_installed_by_helm, recipe))
    found = await survey.settle(
        lambda s: [(part, obj.ref) for part in recipe.select for obj in part.find(Check.TARGET, s)]
    )
    # Like a label, "any kind" also sweeps up what the cluster made, and what others own.
    selection.add_target(
        Target(f"recipe {recipe.name}", tuple(r for _, r in found)), Source.MATCHED
    )
    selection.pick((ref for part, ref in found if part.kind != "*"), Source.LISTED)


def _names_workloads(survey: Survey, part: Selector) -> bool:
    """With `among`, a recipe says that it knows of others, which may stay."""
    served = part.kinds(survey.snapshot.catalog)
    return bool(served) and not part.among and all(k.gk in kinds.WORKLOADS for k in served)


def _installed_by_helm(recipe: Recipe, context: PlanContext) -> Iterator[Finding]:
    listed = set().union(*context.selection.pre_delete_hooks.values())
    going = (obj for obj in find(context, recipe.match, "plan") if obj.ref not in listed)
    for release in _releases(going):
        yield Note(f"The record and hooks of Helm release {release} need --release {release}.")


def _releases(objects: Iterable[Obj]) -> list[str]:
    return sorted({"/".join(release) for release in map(release_of, objects) if release[1]})


def _missed(recipe: Recipe, controllers: list[Selector], context: PlanContext) -> Iterator[Finding]:
    """`select` knows the usual names. Under others, the product would only lose its CRDs."""
    staying = find(context, controllers, "staying")
    if missed := [obj for obj in staying if not context.reach.keep_policy.wanted(obj)]:
        refs = [obj.ref for obj in missed]
        flags = tuple(word for release in _releases(missed) for word in ("--release", release))
        remedies = [Remedy("Remove its release too", flags)] if flags else []
        yield Risk(
            RiskName.RECIPE,
            f"Recipe {recipe.name} does not select {words.describe(refs)}, though that is part of "
            "the product. Add its installation to the target, with --release, -f or -l.",
            chains(context, refs),
            (*remedies, keep(context, f"Leave {words.agree(refs, 'it', 'them')}", refs)),
        )
