"""Which cluster, namespace and proxy a connection gets. Nothing here opens a socket."""

import os
import subprocess
import sys

import pytest

from teardown.cluster import connection
from teardown.cluster.connection import connect
from teardown.cluster.kubeconfig import context_names
from teardown.cluster.proxies import proxy_for
from teardown.model.errors import BadInput, TeardownError
from teardown.model.request import ConnectionFlags
from tests.support.tls_mock import write_kubeconfig

SERVER = {"server": "https://127.0.0.1:1", "insecure-skip-tls-verify": True}


@pytest.fixture
def two_files(tmp_path, monkeypatch):
    (tmp_path / "empty").touch()
    write_kubeconfig(tmp_path / "a", {"server": "http://127.0.0.1:1/k8s/"}, name="a", namespace="x")
    write_kubeconfig(tmp_path / "b", {"server": "127.0.0.1:2"}, name="b")
    write_kubeconfig(tmp_path / "late", {"server": "http://127.0.0.1:3"}, name="a")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("KUBECONFIG", os.pathsep.join(["gone", "empty", "", "a", "late", "b"]))


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ({}, ("a", "http://127.0.0.1:1/k8s", "x")),
        ({"namespace": "z"}, ("a", "http://127.0.0.1:1/k8s", "z")),
        ({"context": "b"}, ("b", "http://127.0.0.1:2", "default")),
        ({"kubeconfig": "late"}, ("a", "http://127.0.0.1:3", "default")),
    ],
)
def test_the_first_file_wins_unless_a_flag_says_otherwise(two_files, flags, expected):
    found = connect(ConnectionFlags(**flags))
    assert (found.context, found.server, found.namespace) == expected


def test_context_names(two_files, tmp_path):
    (tmp_path / "broken").write_text("a: b: c")
    assert context_names(None) == ["a", "b"]
    assert context_names("b") == ["b"]
    assert context_names("broken") == []


def test_the_home_folder_is_the_default(tmp_path, monkeypatch):
    write_kubeconfig(tmp_path / ".kube" / "config", SERVER, name="home")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("KUBECONFIG", "")
    assert connect(ConnectionFlags()).context == "home"


def test_no_configuration_is_not_a_usage_error():
    with pytest.raises(TeardownError, match="no cluster is configured in /nonexistent") as caught:
        connect(ConnectionFlags())
    assert caught.value.exit_code == 1


def test_an_unknown_context_lists_the_known_ones(two_files):
    with pytest.raises(BadInput, match=r"no context 'c'.*one of: a, b"):
        connect(ConnectionFlags(context="c"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (None, "cannot read the kubeconfig"),
        ("users:\n- user: {token: hunter2: x}", "config:2: not valid YAML"),
        ("aHVudGVyMg==hunter2", "not a valid kubeconfig"),
        ("users: [{name: a, user: {token: [hunter2]}}]", r"users\[0\].user.token"),
        ("kind: Secret", "not a kubeconfig"),
        ("contexts: [{name: a}]", "no current context is set"),
        ("contexts: [{name: a}, {name: a}]", "defines the context 'a' twice"),
        ("current-context: a\ncontexts: [{name: a}]", "does not define its cluster"),
        (
            "current-context: a\nclusters: [name: c]\n"
            "contexts: [{name: a, context: {cluster: c, user: u}}]",
            "does not define its user 'u'",
        ),
    ],
)
def test_broken_files(tmp_path, text, message):
    if text:
        (tmp_path / "config").write_text(text)
    with pytest.raises(BadInput, match=message) as caught:
        connect(ConnectionFlags(str(tmp_path / "config")))
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize(
    ("cluster", "user", "message"),
    [
        ({"server": ""}, {}, "server must look like"),
        ({"server": "https://127.0.0.1:port"}, {}, "server must look like"),
        ({"server": "https://me:hunter2@127.0.0.1"}, {}, "no password"),
        ({"certificate-authority": "ca"}, {}, "cannot go with a certificate authority"),
        (
            {"insecure-skip-tls-verify": False, "certificate-authority-data": "eA=="},
            {},
            "not a PEM",
        ),
        ({"proxy-url": "socks5://me:hunter2@127.0.0.1:1"}, {}, "SOCKS"),
        ({}, {"token": "hunter2\nmore"}, "line break"),
        ({}, {"token": "hunter2", "username": "me"}, "both a token and a username"),
        ({}, {"tokenFile": "gone"}, "cannot read the tokenFile"),
        ({}, {"client-certificate-data": "hunter2!"}, "not valid base64"),
        ({}, {"client-certificate-data": "eA=="}, "no client-key"),
        ({}, {"client-certificate-data": "eA==", "client-key": "a\nhunter2"}, "cannot read"),
        ({}, {"client-certificate-data": "eA==", "client-key-data": "eA=="}, "matching PEM pair"),
        ({}, {"client-certificate-data": "eA==", "client-key-data": "eHh4" * 10**5}, "PEM pair"),
        ({}, {"as-groups": ["ops"]}, "needs a user too"),
        ({}, {"as": "me\r\nX: 1"}, "control character"),
        ({}, {"exec": {"command": "x", "apiVersion": "v1"}}, "exec apiVersion must be"),
        ({}, {"auth-provider": {"name": "gcp"}}, "vendor's exec plugin"),
    ],
)
def test_broken_entries(tmp_path, cluster, user, message):
    with pytest.raises(BadInput, match=f"context 'main': .*{message}") as caught:
        connect(ConnectionFlags(write_kubeconfig(tmp_path / "config", SERVER | cluster, user)))
    assert "hunter2" not in str(caught.value)


def test_a_pod_lends_its_namespace_but_never_replaces_a_named_kubeconfig(tmp_path, monkeypatch):
    (tmp_path / "token").write_text("t")
    (tmp_path / "namespace").write_text("ci\n")
    monkeypatch.setattr(connection, "SERVICE_ACCOUNT", tmp_path)
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", "2")
    found = connect(ConnectionFlags(write_kubeconfig(tmp_path / "config", SERVER)))
    assert (found.server, found.namespace) == (SERVER["server"], "ci")
    with pytest.raises(TeardownError, match="name none to use this Pod's service account"):
        connect(ConnectionFlags())


@pytest.mark.parametrize(
    ("host", "no_proxy", "proxied"),
    [
        ("api.example", "", True),
        ("api.example", "*", False),
        ("api.example", "other, EXAMPLE", False),
        ("api.example", "*.example", False),
        ("api.example", ".api.example", True),
        ("api.example", "pi.example", True),
        ("api.example", "api.example:443", False),
        ("api.example:6443", "api.example:443", True),
        ("192.0.2.9", "192.0.2.0/24", False),
        ("192.0.2.9", "192.0.2.128/25,2.9", True),
        ("[2001:db8::1]", "2001:db8::/32", False),
        ("[2001:db8::1]", "[2001:db8::1]:443", False),
        ("localhost", "", False),
        ("127.0.0.2", "", False),
        ("[::1]", "", False),
    ],
)
def test_proxy_variables(monkeypatch, host, no_proxy, proxied):
    monkeypatch.setenv("HTTPS_PROXY", "127.0.0.1:1")
    monkeypatch.setenv("https_proxy", "127.0.0.1:2")
    monkeypatch.setenv("NO_PROXY", "")
    monkeypatch.setenv("no_proxy", no_proxy)
    assert proxy_for(f"https://{host}", "") == ("http://127.0.0.1:1" if proxied else None)
    assert proxy_for(f"https://{host}", "http://127.0.0.1:3") == "http://127.0.0.1:3"


@pytest.mark.parametrize(
    ("module", "heavy"), [("kubeconfig", {"asyncio", "ssl"}), ("connection", {"kubernetes"})]
)
def test_imports_stay_light(module, heavy):
    script = f"import sys, teardown.cluster.{module}; print(*sys.modules)"
    assert not heavy & set(
        subprocess.check_output([sys.executable, "-c", script], text=True).split()
    )
