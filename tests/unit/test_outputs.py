"""The formats that programs read, and text that must stay text in each of them."""

import html
import io
import json
import re
import shutil
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest
import yaml
from jsonschema import ValidationError
from msgspec.structs import replace

from teardown.model import kinds
from teardown.model.actions import Item, Remove
from teardown.model.causes import Cause
from teardown.model.errors import BadInput
from teardown.model.events import Finished, Notice, Planned, Started, Summary, Terminating
from teardown.model.plan import After, Risk, Step
from teardown.model.refs import Ref
from teardown.planner.rules.risks.common import keep
from teardown.run import saved
from teardown.views import documents, log, progress
from teardown.views.causes import tree
from teardown.views.graph import Graph
from teardown.views.jsonl import event_line, to_data
from teardown.views.junit import JUnitView
from teardown.views.live import LiveView
from teardown.views.markdown import MarkdownView
from teardown.views.text import Output, Span, command, plain, unstyled
from teardown.views.view import Setting
from tests.support import outputs
from tests.support.outputs import HOSTILE, assert_inert
from tests.support.schema import schema

FIXTURE = Path(__file__).parents[1] / "fixtures" / "format-1.plan.json"
SAMPLE = saved.load(FIXTURE)
ROLE = Ref(*kinds.CLUSTER_ROLE, "", HOSTILE)
CAUSE = Cause("denied", HOSTILE, ROLE, (HOSTILE,), ("kubectl", HOSTILE), HOSTILE)
FAILED = Summary(outcome="failed", exit_code=1, seconds=1, left=(ROLE,), causes=(CAUSE,))


def removal(number, ref, *after):
    return Step(number, 0, Remove(items=(Item(ref, "uid"),)), after=tuple(After(*a) for a in after))


def secret(name):
    return Ref(*kinds.SECRET, "shop", name)


PLAN = replace(
    SAMPLE.plan,
    cluster=replace(SAMPLE.plan.cluster, name=HOSTILE),
    user=HOSTILE,
    steps=(removal(1, ROLE), removal(2, secret("key"), (1, HOSTILE))),
    risks=(Risk("foreign-instances", HOSTILE),),
)


def render(name, plan=PLAN):
    return documents.render(replace(SAMPLE, plan=plan), name)


def setting(**fields):
    return Setting("apply", Output(io.StringIO()), Output(io.StringIO()), **fields)


def feed(view, *events):
    for event in events:
        view.show(event)


def test_the_published_schema_is_current():
    assert json.loads(json.dumps(schema())) == outputs.SCHEMA, "Run `make schema`."


def test_the_schema_rejects_an_event_that_lacks_a_field():
    event = outputs.document(event_line(FAILED))
    for field in event:
        with pytest.raises(ValidationError):
            outputs.document(json.dumps({k: v for k, v in event.items() if k != field}))


def test_a_format_1_plan_loads_whole():
    """Never regenerate the fixture: it stands for the plans that people have saved."""

    def assert_kept(old, new):
        if isinstance(old, dict):
            for key in old:
                assert_kept(old[key], new[key])
        elif isinstance(old, list):
            for pair in zip(old, new, strict=True):
                assert_kept(*pair)
        else:
            assert old == new

    assert_kept(json.loads(FIXTURE.read_text()), to_data(SAMPLE))


@pytest.mark.parametrize("name", ["json", "yaml"])
def test_a_printed_plan_is_inert_and_reads_back_the_same(name, tmp_path):
    plan = replace(
        PLAN,
        notes=(
            "word " * 15 + "::error::a",
            "###[x]",
            "a ## b",
            "1e3",
            "=",
            "inf",
            "y",
            "no",
            "nan",
        ),
    )
    text = render(name, plan)
    assert_inert(text)
    assert text.isascii()
    outputs.document(text if name == "json" else json.dumps(yaml.safe_load(text)))
    (tmp_path / "plan").write_text(text)
    assert saved.load(tmp_path / "plan").plan == plan


def test_a_file_name_that_is_not_utf_8_can_be_printed_and_saved(tmp_path):
    plan = replace(PLAN, targets=("caf\udce9.yaml",))
    for name in documents.FORMATS:
        assert "caf" in render(name, plan).encode("ascii").decode()
    saved.save(tmp_path / "plan", replace(SAMPLE, plan=plan))
    assert saved.load(tmp_path / "plan").plan.steps == plan.steps


def test_an_event_is_one_inert_line_that_keeps_its_text():
    line = event_line(Notice(HOSTILE))
    assert_inert(line)
    assert line.isascii() and line.count("\n") == 1
    assert outputs.document(line)["message"] == HOSTILE


@pytest.mark.parametrize(
    "text", [HOSTILE, "  ::add-mask::x", ":::x", "###[group]", "##vso[task.x]", "##teamcity[x]"]
)
@pytest.mark.parametrize("coloured", [False, True])
def test_a_line_is_inert_even_if_its_view_did_not_escape_it(text, coloured):
    output = Output(io.StringIO())
    output.coloured = coloured
    output.lines([[Span(text)]])
    assert_inert(output.stream.getvalue())
    assert output.stream.getvalue() == plain(plain(text)) + "\n"


@pytest.mark.parametrize("word", [HOSTILE, "a b", "it's", "", "é", "\udce9", "a\\'", "##[x]", "~"])
def test_a_shell_reads_a_suggested_command_back_word_for_word(word):
    line = unstyled([Span(command(["get", word, "end"]))])
    assert_inert(line)
    assert outputs.shell_words(line) == ["get", word, "end"]


def test_every_suggested_command_aims_at_the_same_cluster():
    cause = Cause("x", "stuck", fix=("kubectl", "a"), then=("teardown", "b"))
    lines = [unstyled(line).strip() for line in tree([cause], 80, ["--context", "eu"])]
    assert lines == ["stuck", "$ kubectl a --context eu", "$ teardown b --context eu"]


def test_a_name_that_keep_would_split_is_kept_by_kind():
    class PlanContext:
        class snapshot:
            catalog = kinds.Catalog([])

        def needed_by(_):
            return ()

    role = Ref(*kinds.CLUSTER_ROLE, "", "a,secrets")
    assert keep(PlanContext, "Leave it", [role]).flags == ("--keep", "clusterrole")


def test_the_live_display_shows_markup_as_it_is(monkeypatch):
    monkeypatch.setenv("COLUMNS", "300")
    output = Output(io.StringIO())
    view = LiveView(PLAN, output)
    feed(view, Started(1), Notice(HOSTILE))
    view.tick()
    view.close()
    assert_inert(output.stream.getvalue())
    assert output.stream.getvalue().count(plain(HOSTILE)) == 2


def test_a_quiet_log_says_what_is_awaited(monkeypatch):
    class Clock:
        now = 1000.0
        monotonic = time = classmethod(lambda cls: cls.now)

    monkeypatch.setattr(progress, "time", Clock)
    output = Output(io.StringIO())
    view = log.LogView(PLAN, output)
    feed(view, Started(1), Terminating(1, Ref(*kinds.POD, "shop", "web"), grace_ends=1030))
    for Clock.now in (1009, 1010, 1011):
        view.tick()
    assert output.stream.getvalue().splitlines()[1:] == [
        "[  10.0s] 0 of 2 gone; waiting for Pod shop/web, grace period ends in 20 s"
    ]


def test_junit_marks_each_row_and_keeps_text_as_text(tmp_path):
    path = tmp_path / "report.xml"
    view = JUnitView(setting(junit=path))
    assert outputs.junit(path)["result"].tag == "error"

    steps = (Started(1), Finished(1, "failed", (CAUSE,)), Finished(2, "skipped"))
    feed(view, Planned(PLAN), *steps, FAILED)

    cases = outputs.junit(path)
    assert {name: mark.tag for name, mark in cases.items()} == {
        f"01 ClusterRole {plain(HOSTILE)}": "failure",
        "02 Secret shop/key": "skipped",
        "result": "failure",
    }
    assert plain(HOSTILE) in cases["result"].text


def test_junit_does_not_overwrite_a_file_of_another_kind(tmp_path):
    (tmp_path / "shop.plan").write_text("{}")
    with pytest.raises(BadInput, match="would overwrite"):
        JUnitView(setting(junit=tmp_path / "shop.plan"))
    assert (tmp_path / "shop.plan").read_text() == "{}"


def test_markdown_is_appended_bounded_and_has_cluster_text_only_in_code(tmp_path):
    path = tmp_path / "summary.md"
    path.write_text("# Earlier")
    flood = Cause("x", "😀" * 100_000, evidence=("`" * 9, "~~~", *["é" * 90] * 5_000))
    summary = replace(FAILED, causes=(CAUSE, flood))
    feed(MarkdownView(setting(step_summary=path)), Planned(PLAN), summary)

    headings, blocks = outputs.markdown(path.read_text())
    assert headings == ["Earlier", "❌ teardown apply: Not finished. Removed 0 objects in 1 s."]
    assert len(blocks) == 2 and plain(HOSTILE) in blocks[0] and "more lines" in blocks[0]
    assert path.stat().st_size < 50_000


def test_an_unwritable_job_summary_is_only_a_warning(tmp_path):
    given = setting(step_summary=tmp_path)
    feed(MarkdownView(given), FAILED)
    assert "Cannot add to the job summary" in given.diagnostics.stream.getvalue()


@pytest.mark.skipif(not shutil.which("jq"), reason="needs jq")
def test_the_documented_jq_lines_work(tmp_path):
    (tmp_path / "plan.json").write_text(render("json", SAMPLE.plan))
    stuck = Cause("terminating", "", causes=(Cause("x", "", fix=("kubectl", "a b")),))
    summary = replace(FAILED, left=(secret("key"),), causes=(stuck,))
    (tmp_path / "events.jsonl").write_text(event_line(Started(1)) + event_line(summary))
    lines = re.findall("^jq .*", (outputs.DOCS / "ci.md").read_text(), re.M)
    printed = [subprocess.check_output(line, shell=True, cwd=tmp_path, text=True) for line in lines]
    assert [text.splitlines()[0] for text in printed] == [
        "Sluice team-a/north",
        "foreign-instances: north",
        "Secret key",
        "'kubectl' 'a b'",
    ]


def squeezed(text):
    return "".join(text.split())


def test_dot_labels_hold_only_text():
    text = render("dot")
    assert_inert(text)
    label = ElementTree.fromstring(f"<x>{re.search(r's1 .*label=<(.*)>];', text)[1]}</x>")
    assert [part.tag for part in label if part.tag != "br"] == ["b"] * len(label.findall("b"))
    shown = "".join(label.itertext()).replace("\\\\", "\\")
    assert squeezed(shown) == squeezed(f"1. ClusterRole {plain(HOSTILE)}")


def test_mermaid_labels_hold_only_text():
    text = render("mermaid")
    assert_inert(text)
    icon = render("mermaid", replace(PLAN, targets=("fa:fa-car",)))
    assert "fa#58;<wbr>fa-car" in icon and "#92;n" not in text
    label = re.sub("</?b>|<br/>|<wbr>", "", re.search(r's1\("(.*)"\):::step', text)[1])
    assert re.fullmatch(r"([\w ,./+-]|#\d+;)+", label, re.ASCII)
    shown = html.unescape(label.replace("#", "&#"))
    assert squeezed(shown) == squeezed(f"1. ClusterRole {plain(HOSTILE)}")


def test_the_graph_drops_implied_arrows_and_steps_that_only_join():
    steps = (
        removal(1, secret("a")),
        removal(2, secret("b"), (1, "after a")),
        Step(3, 0, Remove(), after=(After(2, ""),)),
        removal(4, secret("c"), (1, "implied"), (3, "after b")),
    )
    graph = Graph(replace(PLAN, steps=steps))
    assert graph.arrows == [("s1", "s2", 1), ("s2", "s3", 1)]
    assert [box.reasons for box in graph.boxes[-3:]] == [[], ["after a"], ["after b"]]
