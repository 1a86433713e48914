"""Reads YAML and JSON as Kubernetes does, within limits, and reports faults by file and line."""

import json
import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from teardown.model.errors import BadInput
from teardown.parsing.json_stream import json_documents
from teardown.parsing.nodes import MAX_BYTES, Fields, Malformed, Shape, Unquoted
from teardown.parsing.yaml_stream import yaml_documents

TEMPLATE_ADVICE = "looks like an unrendered template; render it first"

_USUAL_CAUSES = {
    r"\{\{": f"This {TEMPLATE_ADVICE}",
    r"^```": "Remove the Markdown fence",
    r"^ *\t+[\w#-]": "Indent YAML with spaces, not tabs",
    r"\xa0": "Replace the non-breaking space with a plain one",
}
_STARTS_AS_JSON = re.compile(r'\s*\{\s*"')
_BOOLEANS = {
    spelling: truth
    for truth, words in ((True, ("y", "yes", "on", "true")), (False, ("n", "no", "off", "false")))
    for word in words
    for spelling in (word, word.title(), word.upper())
}
_OCTAL = re.compile(r"[-+]?0[0-7]{1,21}")
_INTEGER = re.compile(
    r"[-+]?(0|[1-9][0-9]{0,19}|0[xX][0-9a-fA-F]{1,16}|0o[0-7]{1,22}|0b[01]{1,64})"
)
_FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?")


def load_document(text: str | bytes, source: str, *, last_key_wins: bool = False) -> Any:
    """One whole document as plain data, or None if there is none.

    A key given twice is an error, unless `last_key_wins` asks for what kubectl and Helm do.
    """
    with faults_in(source):
        documents = read_documents(text)
        if len(documents) > 1:
            raise Malformed(documents[1][0], "a second document starts here; only one is allowed")
        return _plain(documents[0][1], last_key_wins) if documents else None


@contextmanager
def faults_in(source: str) -> Iterator[None]:
    try:
        yield
    except Malformed as fault:
        raise BadInput(f"{source}:{fault.line}: {fault.reason}") from None


def read_documents(data: str | bytes, shape: Shape = None) -> list[tuple[int, Any]]:
    """The documents that are not empty, each with its first line. Raises Malformed."""
    if len(data) > MAX_BYTES:
        raise Malformed(1, f"larger than {MAX_BYTES >> 20} MiB, which is the limit; split it up")
    text = _decode(data) if isinstance(data, bytes) else data.removeprefix("\ufeff")
    try:
        return [(line, root) for line, root in _parse(text, shape) if root is not None]
    except Malformed as fault:
        # A parser often stumbles only on the line after the cause.
        nearby = "\n".join(text.split("\n", fault.line)[: fault.line][-2:])
        for sign, advice in _USUAL_CAUSES.items():
            if re.search(sign, nearby, re.MULTILINE):
                raise Malformed(fault.line, f"{fault.reason}. {advice}") from None
        raise


def _decode(data: bytes) -> str:
    try:
        return data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise Malformed(line, f"not valid {error.encoding} text; save it as UTF-8") from None


def _parse(text: str, shape: Shape) -> list[tuple[int, Any]]:
    if not _STARTS_AS_JSON.match(text):
        return list(yaml_documents(text, shape))
    try:
        return list(json_documents(text))
    except Malformed as as_json:
        # YAML can start the same way, as when JSON objects are separated by ---.
        try:
            return list(yaml_documents(text, shape))
        except Malformed as as_yaml:
            raise (as_yaml if "\n---" in text else as_json) from None


def _plain(node: Any, last_key_wins: bool) -> Any:
    if isinstance(node, Fields):
        if node.repeated_at and not last_key_wins:
            raise Malformed(node.repeated_at, "a key is given twice in one mapping; remove one")
        return {key: _plain(value, last_key_wins) for key, value in node.items()}
    if isinstance(node, list):
        return [_plain(item, last_key_wins) for item in node]
    return _resolve(str(node)) if isinstance(node, Unquoted) else node


def _resolve(text: str) -> bool | int | float | str:
    """Kubernetes' reading differs from PyYAML's: 1e3 is a number; 12:30, dates and = are text."""
    if text in _BOOLEANS:
        return _BOOLEANS[text]
    digits = text if text.startswith("_") else text.replace("_", "")
    if _OCTAL.fullmatch(digits):
        return int(digits, 8)
    if _INTEGER.fullmatch(digits):
        return int(digits, 0)
    if _FLOAT.fullmatch(digits) and math.isfinite(number := float(digits)):
        return int(number) if number.is_integer() and abs(number) < 2**63 else number
    return text
