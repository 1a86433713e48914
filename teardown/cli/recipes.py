"""`teardown recipes`. It needs no cluster."""

import json
from difflib import get_close_matches

import click

from teardown.recipes.loader import built_in
from teardown.recipes.shipped import shipped_files
from teardown.recipes.validation import schema


def run_recipes(name: str | None, as_schema: bool) -> None:
    files = shipped_files()
    if as_schema and name is not None:
        raise click.UsageError("All recipes share one schema. Give NAME or --schema, not both.")
    if as_schema:
        click.echo(json.dumps(schema(), indent=2))
    elif name is None:
        width = max(map(len, files))
        for recipe in built_in():
            click.echo(f"{recipe.name:{width}}  {recipe.summary}")
    elif name in files:
        click.echo(files[name].read_bytes(), nl=False)
    else:
        choices = ", ".join(get_close_matches(name.lower(), files) or files)
        raise click.UsageError(f"There is no recipe {name!r}. Did you mean: {choices}?")
