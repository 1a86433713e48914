import shutil
import socket
import subprocess
from contextlib import closing
from pathlib import Path

import pytest
import yaml

from sandbox import manifests as m
from sandbox import wait_until
from teardown.model.risks import RISKS
from teardown.recipes.shipped import shipped_files
from tests.support.terminal import Terminal

ROOT = Path(__file__).parents[2]
SCRIPTS = {"bash": "teardown.bash", "zsh": "_teardown", "fish": "teardown.fish"}


@pytest.fixture
def complete(cli):
    def offered(line, timeout="30s", **options):
        env = {
            "_TEARDOWN_COMPLETE": "zsh_complete",
            "TYPED": f"teardown {line}",
            "TEARDOWN_COMPLETION_TIMEOUT": timeout,
        }
        result = cli(env=env, expect=0, timeout=45, **options)
        assert result.stderr == ""
        rows = [row.split("\t") for row in result.stdout.splitlines() if row]
        return [value or f"<{kind}>" for kind, value, _ in rows]

    return offered


def write_kubeconfig(path, server, user=None, contexts=("mock",)):
    config = {
        "current-context": contexts[0],
        "clusters": [{"name": "c", "cluster": {"server": server}}],
        "users": [{"name": "u", "user": user or {}}],
        "contexts": [{"name": name, "context": {"cluster": "c", "user": "u"}} for name in contexts],
    }
    path.write_text(yaml.safe_dump(config))
    return path


@pytest.fixture
def mute_server():
    """Accepts connections and never answers."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        yield f"https://127.0.0.1:{listener.getsockname()[1]}"


@pytest.mark.parametrize("shell", SCRIPTS)
def test_the_command_prints_the_scripts_in_the_repository(cli, shell):
    printed = cli("completion", shell, expect=0).stdout
    assert (ROOT / "completions" / SCRIPTS[shell]).read_text() == printed


def test_what_needs_no_cluster(complete, tmp_path, mute_server):
    assert complete("ap") == ["apply"]
    assert complete("plan --no-h") == ["--no-hooks"]
    assert complete("plan --allow ") == list(RISKS)
    assert complete("plan --allow managed,man") == ["managed,managed-data"]
    assert complete("plan --allow managed --allow=man") == ["managed-data"]
    assert complete("apply --dry-run=s") == ["server"]
    assert complete("apply --dry-run s") == ["<file>"]
    assert complete("plan --recipe ") == complete("recipes ") == list(shipped_files())
    assert complete("plan --recipe ./") == complete("plan -f ") == ["<file>"]
    names = ("arn:aws:eks/prod", "dev", "forged\nplain\tline")
    config = write_kubeconfig(tmp_path / "my config", mute_server, contexts=names)
    assert complete(f"why --kubeconfig '{config}' --context ") == ["arn:aws:eks/prod", "dev"]


def test_names_come_from_the_cluster_that_the_line_names(cluster, complete, tmp_path, mute_server):
    here, there = cluster.namespace("here"), cluster.namespace("there")
    crd = m.crd(cluster.group, "Weir")

    def record(build, name, namespace):
        labels = {"owner": "helm", "name": name}
        return build(f"sh.helm.release.v1.{name}.v1", namespace, labels=labels)

    cluster.apply([crd, m.obj(crd, "upper", here), m.obj(crd, "lower", there)])
    cluster.apply([record(m.secret, "shop", here), record(m.config_map, "old", here)])
    cluster.apply([record(m.secret, "elsewhere", there), m.secret("plain", here)])

    assert complete(f"plan -n {cluster.prefix}") == [here, there]
    assert complete("plan weir") == [f"weirs.{cluster.group}/"]
    assert complete("why pv") == ["pv/", "pvc/"]
    assert complete(f"apply -n {here} --dry-run weir/") == ["weir/upper"]
    assert complete(f"plan -n {here} --release ") == ["old", "shop"]
    assert complete(f"plan -n {here} --as nobody --release ") == []
    assert complete(f"plan --namespace={there} --keep crds,weir/") == ["crds,weir/lower"]
    assert complete(f"plan --api-group {cluster.prefix}") == [cluster.group]
    assert complete("plan no-such-kind/") == []

    config = yaml.safe_load(cluster.sandbox.tester_kubeconfig.read_text())
    (context,) = config["contexts"]
    config["contexts"].append({"name": "far", "context": context["context"] | {"namespace": there}})
    (tmp_path / "two").write_text(yaml.safe_dump(config))
    line = f"why --kubeconfig {tmp_path / 'two'} --context far weir/"
    default = write_kubeconfig(tmp_path / "mute", mute_server)
    assert complete(line, kubeconfig=default) == ["weir/lower"]
    assert cluster.audit.writes() == []


def test_failures_offer_nothing_and_say_nothing(complete, tmp_path, mute_server):
    (tmp_path / "broken").write_text("{{")
    mute = write_kubeconfig(tmp_path / "mute", mute_server)
    assert complete("plan ns/") == []
    assert complete("plan --context ", kubeconfig=tmp_path / "broken") == []
    assert complete("plan ns/", timeout="soon", kubeconfig=mute) == []
    assert complete("plan --request-timeout 1h ns/", timeout="0.3s", kubeconfig=mute) == []


def test_a_credential_plugin_cannot_prompt_and_is_not_left_running(tmp_path, mute_server):
    plugin = """
        echo Password: >&2
        echo Password: > /dev/tty
        test -t 0; echo $$ $? > started
        exec sleep 120
    """
    command = {
        "apiVersion": "client.authentication.k8s.io/v1",
        "command": "bash",
        "args": ["-c", plugin],
        "interactiveMode": "IfAvailable",
    }
    config = write_kubeconfig(tmp_path / "config", mute_server, {"exec": command})
    with closing(Terminal("bash", tmp_path, config)) as terminal:
        terminal.enter("export TEARDOWN_COMPLETION_TIMEOUT=2s; teardown set", prefix="")
        assert terminal.enter("plan ns/\t") == ["plan", "ns/"]
    pid, terminal_test = (tmp_path / "started").read_text().split()
    assert terminal_test == "1"
    assert b"Password" not in terminal.screen
    wait_until(lambda: subprocess.call(["sh", "-c", f"kill -0 {pid}"]), "the plugin to end")


@pytest.mark.parametrize("shell", [*SCRIPTS, "zsh from fpath"])
def test_tab_in_a_real_shell_keeps_text_as_text(cluster, tmp_path, shell):
    if not shutil.which(shell.split()[0]):
        pytest.skip(f"{shell} is not installed")
    odd = cluster.name("a:b=c,d $(touch ran) `touch ran`; 'e' \"f\" \\ * !! ~ {g,h}")
    cluster.apply([m.role(odd, []), m.role(cluster.name("a:b\x1b[31m"), [])])
    (tmp_path / "my shop.yaml").touch()
    with closing(Terminal(shell, tmp_path, cluster.sandbox.tester_kubeconfig)) as terminal:
        words = terminal.enter("pl\t--allow=in-use,vol\t-f my\t--keep x --cascade or\t")
        assert words == [
            *("plan", "--allow=in-use,volume-data", "-f", "my shop.yaml"),
            *("--keep", "x", "--cascade", "orphan"),
        ]
        words = terminal.enter(f"plan clusterroleb\tx clusterrole/{cluster.prefix}-a:\t-o json")
    assert words == ["plan", "clusterrolebindings/x", f"clusterrole/{odd}", "-o", "json"]
    assert not (tmp_path / "ran").exists()
