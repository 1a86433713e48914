"""Reads recipes, built-in or a user's own."""

from collections.abc import Iterable
from functools import cache
from pathlib import Path

import msgspec

from teardown.model.errors import BadInput
from teardown.model.recipe import Recipe
from teardown.parsing.documents import load_document
from teardown.recipes import validation
from teardown.recipes.shipped import shipped_files


def load(path: Path) -> Recipe:
    recipe = _decode(path)
    reject(str(path), validation.static_errors(recipe))
    return recipe


def reject(source: str, faults: Iterable[str]) -> None:
    if lines := [f"{source}: {fault}{'' if fault.endswith('?') else '.'}" for fault in faults]:
        raise BadInput("\n".join(lines))


def _decode(path: Path) -> Recipe:
    try:
        document = load_document(path.read_bytes(), str(path))
        return msgspec.convert(document, Recipe)
    except OSError as error:
        raise BadInput(f"{path}: {error.strerror}.") from None
    except msgspec.ValidationError as error:
        raise BadInput(f"{path}: {validation.explain(error, document)}.") from None


@cache
def built_in() -> list[Recipe]:
    """Every run loads these, so the search for mistakes in them is left to the tests."""
    return [_decode(path) for path in shipped_files().values()]
