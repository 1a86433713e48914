"""A run as a JUnit report: a case for each row of the review, and one for the result."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from teardown.model.causes import Cause
from teardown.model.errors import BadInput
from teardown.model.events import Event, Finished, Planned, Summary
from teardown.views.causes import brief, tree
from teardown.views.outline import Row
from teardown.views.progress import Progress
from teardown.views.summary import account, verdict
from teardown.views.text import Line, plain, unstyled
from teardown.views.view import Setting

_WIDTH = 100
_KILLED = "teardown ended without reporting. The same command carries on from where it stopped."


class JUnitView:
    """Writes a failing report at the start, and replaces it when the command ends."""

    def __init__(self, setting: Setting) -> None:
        self._setting, self._path = setting, Path(setting.junit)
        self._progress: Progress | None = None
        self._causes: dict[Row | None, list[Cause]] = defaultdict(list)
        try:
            if _holds_something_else(self._path):
                raise BadInput(f"--junit would overwrite {self._path}, which is not an XML report.")
            self._path.parent.mkdir(parents=True, exist_ok=True)
            # This proves the path, and is what a run that is killed leaves.
            self._write([_case("result", 0, "error", _KILLED)], 0)
        except OSError as error:
            raise BadInput(f"{self._complaint(error)} Give --junit another path.") from None

    def show(self, event: Event) -> None:
        if isinstance(event, Planned):
            self._progress = Progress(event.plan)
        elif isinstance(event, Summary):
            try:
                self._write([*self._rows(), self._result(event)], event.seconds)
            except OSError as error:
                self._setting.diagnostics.say(self._complaint(error), "yellow")
        elif self._progress:
            self._progress.update(event)
            if isinstance(event, Finished):
                self._causes[self._progress.outline.row_of.get(event.step)] += event.causes

    def _rows(self) -> Iterator[Element]:
        if not (progress := self._progress):
            return
        for row in progress.outline.rows:
            name, seconds, status = row.what, progress.took(row) or 0, progress.status(row)
            # Dashboards tell cases apart by name, and show them in its order.
            name = f"{row.number:02} {name}" + (f" ({row.detail})" if row.detail else "")
            if causes := self._causes[row]:
                lines = list(tree(causes, _WIDTH, self._setting.connection))
                yield _case(name, seconds, "failure", brief(causes[0]), lines)
            elif status == "running":
                yield _case(name, seconds, "failure", "Started, but did not finish.")
            elif status in ("waiting", "skipped"):
                yield _case(name, seconds, "skipped", "Not started.")
            else:
                yield _case(name, seconds)

    def _result(self, summary: Summary) -> Element:
        if not summary.exit_code:
            return _case("result", 0)
        lines = list(account(summary, _WIDTH, self._setting.connection))
        return _case("result", 0, "failure", verdict(summary), lines)

    def _write(self, cases: list[Element], seconds: float) -> None:
        tags = [mark.tag for case in cases for mark in case]
        totals = {
            "name": "teardown",
            "tests": str(len(cases)),
            "failures": str(tags.count("failure")),
            "errors": str(tags.count("error")),
            "time": f"{seconds:.3f}",
        }
        root = Element("testsuites", totals)
        suite = ElementTree.SubElement(
            root, "testsuite", totals, skipped=str(tags.count("skipped"))
        )
        suite.extend(cases)
        ElementTree.indent(root)
        self._path.write_bytes(ElementTree.tostring(root, "utf-8", xml_declaration=True) + b"\n")

    def _complaint(self, error: OSError) -> str:
        return f"Cannot write {self._path}: {error.strerror}."


def _holds_something_else(path: Path) -> bool:
    """`--junit $UNSET shop.plan` must not cost the plan."""
    return path.is_file() and path.read_bytes().lstrip()[:1] not in (b"", b"<")


def _case(
    name: str, seconds: float, mark: str = "", message: str = "", lines: Sequence[Line] = ()
) -> Element:
    case = Element("testcase", classname="teardown", name=plain(name), time=f"{seconds:.3f}")
    if mark:
        # Some dashboards show only the message, and others only the text.
        text = "\n".join(map(unstyled, lines)) or plain(message)
        ElementTree.SubElement(case, mark, message=plain(message)).text = text
    return case
