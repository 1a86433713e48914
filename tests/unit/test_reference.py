"""The docs hold every name that a program may meet, and point only at files that exist."""

import re
from pathlib import Path

import pytest

from teardown.model.causes import Code
from teardown.model.risks import RiskName

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize(("names", "page"), [(RiskName, "commands.md"), (Code, "stuck.md")])
def test_every_name_in_json_is_in_a_table(names, page):
    rows = re.findall(r"^\| ([^|]*)\|", (ROOT / "docs" / page).read_text(), re.MULTILINE)
    assert set(names) <= set(re.findall(r"`([a-z-]+)`", " ".join(rows)))


def test_every_path_in_the_architecture_exists():
    text = (ROOT / "docs" / "architecture.md").read_text()
    paths = re.findall(r"`(\w+/[\w/]*(?:\.py)?)`", text)
    homes = (ROOT, ROOT / "teardown", ROOT / "teardown" / "planner")
    assert paths
    assert [path for path in paths if not any((home / path).exists() for home in homes)] == []
