"""Finds the files that ship with the program. It is cheap to import, for shell completion."""

from pathlib import Path


def shipped(folder: str) -> Path:
    package = Path(__file__).parents[1]
    # A wheel holds the folder inside the package, and a checkout beside it.
    return package / folder if (package / folder).is_dir() else package.parent / folder


def shipped_files() -> dict[str, Path]:
    return {path.stem: path for path in sorted(shipped("plans").glob("*.yaml"))}
