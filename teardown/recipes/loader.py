"""Reads recipes, built-in or a user's own."""

from functools import cache
from pathlib import Path

import msgspec

from teardown.model.documents import load_document
from teardown.model.errors import BadInput
from teardown.model.recipe import Recipe
from teardown.recipes.shipped import shipped_files


def load(path: Path) -> Recipe:
    try:
        return msgspec.convert(load_document(path.read_bytes(), str(path)), Recipe)
    except OSError as error:
        raise BadInput(f"{path}: {error.strerror}.") from None
    except msgspec.ValidationError as error:
        raise BadInput(f"{path}: {error}.") from None


@cache
def built_in() -> list[Recipe]:
    return [load(path) for path in shipped_files().values()]
