"""Reads the files, folders and standard input that `-f` names."""

import re
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from teardown.model.errors import BadInput
from teardown.model.refs import Ref
from teardown.parsing.manifests import read_text
from teardown.parsing.nodes import MAX_BYTES

_EXTENSIONS = (".yaml", ".yml", ".json")


def read_paths(paths: Sequence[str], recursive: bool) -> list[Ref]:
    """The objects in files, folders and standard input ("-"), each once, in the order given."""
    refs: list[Ref] = []
    for path in dict.fromkeys(paths):
        source = "standard input" if path == "-" else path
        try:
            entries = [
                e for name, data in _contents(path, recursive) for e in read_text(data, name)
            ]
        except OSError as error:
            raise BadInput(f"cannot read {error.filename or source}: {error.strerror}") from None
        # Checked for each path, so that a renderer that failed in a pipe does not go unnoticed.
        if not entries:
            raise BadInput(f"{source} holds no Kubernetes objects{_folder_advice(path, recursive)}")
        refs += (entry.ref for entry in entries)
    return list(dict.fromkeys(refs))


def _contents(path: str, recursive: bool) -> Iterator[tuple[str, bytes]]:
    if path == "-":
        if sys.stdin is None:
            raise BadInput("standard input is closed; pipe the manifests in, or name a file")
        yield "standard input", sys.stdin.buffer.read(MAX_BYTES + 1)
    elif re.match(r"[a-z]+://", path):
        # The address is left out because it may carry a token.
        raise BadInput("-f does not fetch URLs; download the file, or pipe it to -f -")
    elif not path:
        raise BadInput("-f was given an empty path; name a file, a folder or -")
    else:
        for file in _files(Path(path), recursive) if Path(path).is_dir() else [Path(path)]:
            with file.open("rb") as stream:
                yield str(file), stream.read(MAX_BYTES + 1)


def _files(folder: Path, recursive: bool) -> Iterator[Path]:
    # Not rglob, which passes over folders that it cannot read.
    for path in sorted(folder.iterdir()):
        if not path.is_dir():
            if path.name.endswith(_EXTENSIONS):
                yield path
        elif recursive and not path.is_symlink():
            yield from _files(path, recursive)


def _folder_advice(path: str, recursive: bool) -> str:
    if path == "-" or not Path(path).is_dir():
        return ""
    return " in .yaml, .yml or .json files" + ("" if recursive else "; -R also reads subfolders")
