"""The product that a recipe describes."""

from teardown.cluster.survey import Survey
from teardown.model import words
from teardown.model.errors import BadInput
from teardown.model.recipe import Recipe
from teardown.model.request import Options, Targets
from teardown.planner.selection import Selection, Source
from teardown.recipes import mistakes
from teardown.recipes.loader import built_in, reject


def recipes_in_force(targets: Targets, options: Options) -> list[Recipe]:
    """A user's recipe replaces a built-in one of the same name. A named one always counts."""
    shipped = {r.name: r for r in built_in() if not options.no_recipes or r.name in targets.recipes}
    return list((shipped | {recipe.name: recipe for recipe in targets.user_recipes}).values())


async def select_products(
    survey: Survey, targets: Targets, options: Options, selection: Selection
) -> None:
    catalog = survey.snapshot.catalog
    for source, recipe in zip(targets.recipe_files, targets.user_recipes, strict=False):
        reject(source, mistakes.against_cluster(recipe, catalog))
        if absent := [s.kind for _, s in mistakes.selectors(recipe) if not s.kinds(catalog)]:
            selection.notes.append(f"{source} names {words.some(absent)}, not served here.")
    known = {recipe.name: recipe for recipe in recipes_in_force(targets, options)}
    for name in targets.recipes:
        if name not in known:
            raise BadInput(
                f"There is no recipe or file '{name}'. `teardown recipes` lists the recipes."
            )
        if known[name].select:
            await _select(survey, known[name], selection)


async def _select(survey: Survey, recipe: Recipe, selection: Selection) -> None:
    selection.unseen += await survey.settle(
        lambda snapshot: [gap for part in recipe.select for gap in part.gaps(snapshot)]
    )
    found = await survey.settle(
        lambda snapshot: [(part, obj.ref) for part in recipe.select for obj in part.find(snapshot)]
    )
    # Like a label, "any kind" also sweeps up what the cluster made, and what others own.
    selection.add_target(f"recipe {recipe.name}", (ref for _, ref in found), Source.MATCHED)
    selection.pick((ref for part, ref in found if part.kind != "*"), Source.LISTED)
