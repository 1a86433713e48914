"""Finds the built-in recipes' files. It is cheap to import, for shell completion."""

from pathlib import Path


def shipped_files() -> dict[str, Path]:
    package = Path(__file__).parents[1]
    # A wheel holds the folder inside the package, and a checkout beside it.
    folder = package / "plans" if (package / "plans").is_dir() else package.parent / "plans"
    return {path.stem: path for path in sorted(folder.glob("*.yaml"))}
