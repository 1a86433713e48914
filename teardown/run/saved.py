"""The files of saved plans."""

import json
import re
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

import msgspec

from teardown.model.actions import seal_nothing, unseal_nothing
from teardown.model.errors import BadInput
from teardown.model.plan import FORMAT, KIND, SavedPlan
from teardown.parsing.documents import load_document

_OPENING = 200  # A plan states its kind within this many bytes.


class _Header(msgspec.Struct):
    kind: str = ""
    format: int = 0


def save(path: Path, saved: SavedPlan) -> None:
    text = json.dumps(msgspec.to_builtins(saved, enc_hook=unseal_nothing), ensure_ascii=False)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        # The name of a manifest file need not be valid text.
        path.write_text(text + "\n", encoding="utf-8", errors="replace")
    except OSError as error:
        raise BadInput(f"Cannot write {path}: {error.strerror}.") from None


def is_plan(path: Path) -> bool:
    """Of any format, whole or damaged."""
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return bool(re.search(rf'\bkind"?: *"?{KIND}\b'.encode(), file.read(_OPENING)))
    return False


def set_aside(path: Path) -> Path:
    """Renames a plan after the time at which it was saved."""
    stamp = datetime.fromtimestamp(path.stat().st_mtime, UTC).strftime("%Y%m%dT%H%M%SZ")
    return path.rename(f"{path}.{stamp}.old")


def load(path: Path) -> SavedPlan:
    try:
        data = path.read_bytes()
        is_json = data.lstrip().startswith(b"{")
        document = msgspec.json.decode(data) if is_json else load_document(data, str(path))
        header = msgspec.convert(document if isinstance(document, dict) else {}, _Header)
        if header.kind != KIND:
            raise BadInput(f"{path} is not a saved plan. For a manifest, use -f {path}.")
        if header.format != FORMAT:
            raise BadInput(
                f"{path} has plan format {header.format}, and this teardown reads format "
                f"{FORMAT}. Upgrade teardown, or plan again."
            )
        return msgspec.convert(document, SavedPlan, dec_hook=seal_nothing)
    except OSError as error:
        raise BadInput(f"Cannot read {path}: {error.strerror}.") from None
    except (msgspec.DecodeError, RecursionError) as error:
        raise BadInput(f"{path} is damaged: {error}. Plan again.") from None
