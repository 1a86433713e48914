"""Reads teardown's outputs as the programs that consume them would."""

import json
import re
import subprocess
from pathlib import Path
from xml.etree import ElementTree

from jsonschema import Draft202012Validator
from markdown_it import MarkdownIt

DOCS = Path(__file__).parents[2] / "docs"
SCHEMA = json.loads((DOCS / "events.schema.json").read_text())
# Something for every format to trip on. An RBAC object may have this name.
HOSTILE = (
    "-x\x1b[2J\x9b\u202e\r\n::error::a ##[error]b [bold]c <b>&amp;\"' ``` $(id) \\N #35; é😀 ]]>"
)


def document(text):
    data = json.loads(text)
    Draft202012Validator(SCHEMA).validate(data)
    return data


def events(text):
    """Those of `apply`, which has one summary, at the end."""
    found = [document(line) for line in text.splitlines()]
    assert [event for event in found if event["event"] == "summary"] == [found[-1]]
    return found


def junit(path):
    """{name: the failure, error or skipped element, or None} for each case."""
    suite = ElementTree.parse(path).find("testsuite")
    cases = {case.get("name"): case.find("*") for case in suite}
    assert int(suite.get("tests")) == len(cases)
    assert int(suite.get("failures")) == len(suite.findall("*/failure"))
    return cases


def markdown(text):
    """The headings and the code blocks, which must be all that there is."""
    tokens = MarkdownIt().parse(text)
    assert {token.type for token in tokens} <= {"heading_open", "inline", "heading_close", "fence"}
    return [[t.content for t in tokens if t.type == kind] for kind in ("inline", "fence")]


def assert_inert(text):
    """Nothing in it is acted on by a terminal or a CI runner."""
    assert not re.search(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u202e]|^\s*::|##\w*\[", text, re.M)


def shell_words(line):
    script = f"printf '%s\\0' {line}"
    printed = subprocess.run(["bash", "-c", script], capture_output=True, check=True).stdout
    return printed.decode(errors="surrogateescape").split("\0")[:-1]
