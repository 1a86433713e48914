"""The manual's examples work as written."""

import re
import shlex
from pathlib import Path

import click
import pytest

from teardown.cli.main import main

ROOT = Path(__file__).parents[2]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.S | re.M)


def words_of(text):
    return " ".join(text.replace("│", " ").split())


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "console")], ids=lambda p: p.name)
def test_a_pages_sessions_run_on_the_sample_operator(page, cluster, cli, tmp_path):
    """A command must print the lines shown below it, and may print more."""
    renamed = {name: cluster.name(name) for name in ("dams", "team-a", "team-b")}
    session = "".join(blocks(page, "console"))
    # The CRD's plural is `dams` too, and keeps its name.
    session = re.sub(r"\b(dams(?!\.dams)|team-a|team-b)\b", lambda m: renamed[m[0]], session)

    dams = cluster.dams()
    dams.write_manifest(tmp_path / f"{dams.name}.yaml")
    dams.add_sluices(renamed["team-a"], 4)
    dams.add_sluices(renamed["team-b"], 2)
    for line, shown in re.findall(r"^\$ (.*)\n((?:[^$].*\n)*)", session, re.M):
        program, *arguments = shlex.split(line, comments=True)
        code = int(line.partition("# exits ")[2] or 0)
        if program == "kubectl":
            result = cluster.kubectl(*arguments, expect=code)
        else:
            result = cli(*arguments, cwd=tmp_path, expect=code)
        for expected in shown.splitlines():
            assert words_of(expected) in words_of(result.output)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_other_command_parses_and_every_link_leads_somewhere(page):
    text = page.read_text()
    for line in re.findall(r"^teardown ([^|>\n]*)", "".join(blocks(page, "sh")), re.M):
        name, *arguments = shlex.split(line, comments=True)
        main.commands[name].make_context(name, arguments, click.Context(main))

    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
