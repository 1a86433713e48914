"""What a CI job is left with: events, reports and exit codes, however the command ends."""

import os
import pty
import signal
import socket
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest
import yaml

from sandbox import commands
from sandbox import manifests as m
from teardown.views.text import plain
from tests.support import outputs
from tests.support.outputs import HOSTILE, assert_inert


class Reports:
    """Asks `apply` for every report, and checks that they agree on how it ended."""

    def __init__(self, cli, folder):
        self._cli = cli
        self.junit, self.markdown = folder / "new/junit.xml", folder / "summary.md"

    def start(self, *args, env=None, **options):
        self.markdown.write_text("")
        self.junit.unlink(missing_ok=True)
        env = {"GITHUB_STEP_SUMMARY": self.markdown, **(env or {})}
        flags = ("--yes", "-o", "json", "--junit", self.junit)
        return self._cli.start("apply", *args, *flags, env=env, **options)

    def check(self, running, outcome, code):
        result = running.wait(expect=code)
        assert_inert(result.output + self.junit.read_text() + self.markdown.read_text())
        events = outputs.events(result.stdout)
        assert (events[-1]["outcome"], events[-1]["exit_code"]) == (outcome, code)
        mark = outputs.junit(self.junit)["result"]
        assert getattr(mark, "tag", None) == ("failure" if code else None)
        (heading,), _ = outputs.markdown(self.markdown.read_text())
        assert heading.startswith("❌" if code else "✅")
        return events


@pytest.fixture
def reports(cli, tmp_path):
    return Reports(cli, tmp_path)


def in_terminal(cluster, *args, answer=b"", **env):
    ours, theirs = pty.openpty()
    variables = commands.environment(cluster.sandbox.tester_kubeconfig)
    variables |= {"TERM": "xterm", "NO_COLOR": "", **env}
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    shown = b""
    with subprocess.Popen([commands.TEARDOWN, *args], env=variables, **streams) as process:
        os.close(theirs)
        os.write(ours, answer)
        with suppress(OSError):  # How Linux reports the end of a terminal.
            while chunk := os.read(ours, 4096):
                shown += chunk
    os.close(ours)
    return process.returncode, shown.decode().replace("\r\n", "\n")


def test_bad_input_and_an_unreachable_cluster_are_reported(cluster, reports, tmp_path):
    reports.check(reports.start("--no-such-option", "ns/x"), "invalid", 2)
    reports.check(reports.start("-f", tmp_path / "missing.yaml"), "invalid", 2)
    with socket.socket() as unserved:
        unserved.bind(("127.0.0.1", 0))
        nowhere = cluster.kubeconfig(server=f"https://127.0.0.1:{unserved.getsockname()[1]}")
        reports.check(reports.start("ns/x", kubeconfig=nowhere), "failed", 1)


def test_a_refusal_and_each_way_of_stopping_are_reported(cluster, cli, reports, tmp_path):
    ns, hold = cluster.namespace(), f"{cluster.group}/hold"
    held, key = m.config_map("held", ns, finalizers=[hold]), m.secret("key", ns)
    cluster.apply([held, key, m.deployment("web", ns, secrets=["key"])])
    target = ("cm/held", "-n", ns)

    summary = reports.check(reports.start("secret/key", "-n", ns), "refused", 3)[-1]
    assert [risk["name"] for risk in summary["refusals"]] == ["in-use"]
    unwritable = cli("apply", *target, "-y", "-o", "json", "--junit", "/dev/null/x", expect=2)
    assert outputs.events(unwritable.stdout)[-1]["outcome"] == "invalid"
    assert cluster.audit.writes() == []

    # Both signals are pending when the stopped process resumes, so the second cannot come late.
    twice = (signal.SIGSTOP, signal.SIGINT, signal.SIGTERM, signal.SIGCONT)
    for signals, codes in (((signal.SIGTERM,), {143}), (twice, {130, 143})):
        running = reports.start(*target)
        running.wait_for_output('"event":"terminating"')
        for number in signals:
            running.signal(number)
        code = running.wait().code
        assert code in codes
        summary = reports.check(running, "interrupted", code)[-1]
        assert [ref["name"] for ref in summary["left"]] == ["held"]

    stripping = reports.start(*target, "--force-finalizer", hold, "--stale-after", "0.5s")
    summary = reports.check(stripping, "done", 0)[-1]
    assert [leak["finalizer"] for leak in summary["stripped"]] == [hold]


def test_closed_streams_stop_nothing_and_keep_the_exit_code(cluster):
    ns = cluster.namespace()
    env = commands.environment(cluster.sandbox.tester_kubeconfig)
    reader, broken = os.pipe()
    os.close(reader)

    def run(script):
        argv = ["sh", "-c", f'"$0" {script} -n {ns}', commands.TEARDOWN]
        return subprocess.call(argv, env=env, stdout=broken, stderr=broken, timeout=90)

    for ending in ("-o json", "<&- >&- 2>&-"):
        settings = cluster.apply(m.config_map("settings", ns))
        assert run(f"apply cm/settings --yes {ending}") == 0
        assert cluster.get(settings) is None
    assert run("apply cm/settings --yes --require-match") == 1
    assert run("apply --no-such-option") == 2
    if Path("/dev/full").exists():  # A plan that was lost is no success.
        assert run("plan cm/settings -o json >/dev/full") == 1
        script = f'"$0" apply cm/settings -n {ns} --yes -o json >/dev/full'
        lost = commands.run(["sh", "-c", script, commands.TEARDOWN], env).expect(0)
        assert "Cannot write the output" in lost.stderr
    os.close(broken)


def test_an_interruption_while_the_program_loads_has_its_exit_code(cli, tmp_path):
    # Not a real signal, which a suite that runs in the background would ignore.
    (tmp_path / "yarl.py").write_text("raise KeyboardInterrupt")

    cli("apply", "ns/x", "--yes", env={"PYTHONPATH": tmp_path}, expect=130)


def test_a_hostile_name_stays_text_in_every_output(cluster, cli, reports, tmp_path):
    name, hold = HOSTILE + cluster.prefix, f"{cluster.group}/hold"
    role = cluster.create(m.role(name, [], finalizers=[hold], labels={"odd": "yes"}))
    target, kubeconfig = f"clusterrole/{name}", tmp_path / "kubeconfig"
    config = yaml.safe_load(cluster.sandbox.tester_kubeconfig.read_text())
    config["contexts"][0]["name"] = config["current-context"] = HOSTILE
    kubeconfig.write_text(yaml.safe_dump(config))
    aimed = ("--kubeconfig", str(kubeconfig), "--context", HOSTILE)

    env = {"GITHUB_STEP_SUMMARY": reports.markdown}
    for form in ("table", "yaml", "dot", "mermaid", "json"):
        result = cli("plan", target, *aimed, "-o", form, "--out=-a b", env=env, expect=0)
        assert_inert(result.output)
    assert outputs.document(result.stdout)["plan"]["cluster"]["name"] == HOSTILE
    suggested = outputs.shell_words(result.stderr.partition("Run it with: ")[2])
    assert suggested == ["teardown", "apply", "./-a b", *aimed]
    headings, _ = outputs.markdown(reports.markdown.read_text())
    assert headings == ["✅ teardown plan: Would remove 1 object."] * 5

    code, shown = in_terminal(cluster, "apply", target, *aimed, answer=b"n\n", NO_COLOR="1")
    assert code == 3 and f"from {plain(HOSTILE)}?" in shown
    assert_inert(shown)

    cluster.delete(role)
    ascii_only = {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}
    running = reports.start("-l", "odd=yes", "-A", "--timeout", "5s", env=ascii_only)
    assert reports.check(running, "timeout", 1)[-1]["left"][0]["name"] == name
    assert running.stderr.isascii()

    (cause,) = outputs.document(cli("why", target, "-o", "json", expect=0).stdout)["causes"]
    explained = cli("why", target, expect=0).stdout
    assert_inert(explained)
    fix = outputs.shell_words(explained.partition(" $ ")[2].splitlines()[0])
    assert fix == cause["causes"][0]["fix"] and target in fix

    code, shown = in_terminal(cluster, *fix[1:], "--stale-after", "0.5s", "--yes")
    assert code == 0 and cluster.get(role) is None
    assert "\x1b[32m" in shown and "[bold]c" in shown and "\x1b[2J" not in shown
