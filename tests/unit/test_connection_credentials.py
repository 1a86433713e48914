"""What a server sees of the caller, and how that is renewed."""

import asyncio
import base64
import hashlib
import json
import os
import ssl
import sys
import time
from datetime import UTC, datetime
from pathlib import Path

import aiohttp
import pytest

from sandbox.pki import Authority
from teardown.cluster import connection
from teardown.cluster.auth import exec_plugin
from teardown.cluster.connection import connect
from teardown.model.errors import TeardownError
from teardown.model.request import ConnectionFlags
from tests.support.tls_mock import TlsMock, seen_as, write_kubeconfig

V1 = "client.authentication.k8s.io/v1"
PLUGIN = f"""#!{sys.executable}
import json, os, pathlib, sys, time
here = pathlib.Path(__file__).parent
with (here / "runs").open("a") as runs:
    print(os.environ["KUBERNETES_EXEC_INFO"], file=runs)
count = len((here / "runs").read_text().splitlines())
def reply(**status):
    print(json.dumps(dict(apiVersion="{V1}", kind="ExecCredential", status=status)))
"""


@pytest.fixture
def ca(tmp_path):
    return Authority(tmp_path, "ca")


@pytest.fixture
def server(ca):
    with TlsMock(ca.server_context("127.0.0.1", "api.example"), ca.cert) as mock:
        yield mock


@pytest.fixture
def connect_as(tmp_path, ca, server):
    def build(user, cluster=None, **flags):
        cluster = {"server": server.url, "certificate-authority": ca.cert.name} | (cluster or {})
        return connect(ConnectionFlags(write_kubeconfig(tmp_path / "kc", cluster, user), **flags))

    return build


@pytest.fixture
def plugin(tmp_path):
    def build(body, **settings):
        (tmp_path / "plugin").write_text(PLUGIN + body)
        (tmp_path / "plugin").chmod(0o755)
        defaults = {"command": "./plugin", "apiVersion": V1, "interactiveMode": "Never"}
        return {"exec": defaults | settings}

    return build


@pytest.fixture
def advance(monkeypatch):
    def by(seconds):
        later = time.time() + seconds
        monkeypatch.setattr(time, "time", lambda: later)

    return by


def seen(link):
    return asyncio.run(seen_as(link))


def token(value):
    return [f"authorization: Bearer {value}"]


def refused(link):
    return link.reject(asyncio.run(link.credentials()))


def encoded(path):
    return base64.b64encode(path.read_bytes()).decode()


def test_static_credentials_are_not_worth_a_retry(connect_as, ca):
    link = connect_as({"token": "hunter2\n"})
    assert seen(link) == token("hunter2")
    assert not refused(link)
    assert link.ca_digest == hashlib.sha256(ca.cert.read_bytes()).hexdigest()
    assert "hunter2" not in repr(asyncio.run(link.credentials()))


def test_basic_authentication(connect_as):
    assert seen(connect_as({"username": "a", "password": "b"})) == ["authorization: Basic YTpi"]


def test_credentials_are_not_sent_over_plain_http(connect_as):
    link = connect_as({"token": "t", "as": "me"}, {"server": "http://127.0.0.1:1"})
    assert asyncio.run(link.credentials()).headers == (("Impersonate-User", "me"),)


def test_impersonation_flags_replace_only_their_own_fields(connect_as):
    user = {"as": "a", "as-uid": "7", "as-groups": ["g", "h"], "as-user-extra": {"x/y": ["1", "2"]}}
    rest = ["extra-x%2fy: 1", "extra-x%2fy: 2", "uid: 7"]
    for flags, expected in (
        ({}, ["user: a", "group: g", "group: h"]),
        ({"as_user": "b"}, ["user: b", "group: g", "group: h"]),
        ({"as_groups": ("i",)}, ["user: a", "group: i"]),
    ):
        assert seen(connect_as(user, **flags)) == sorted(
            f"impersonate-{h}" for h in rest + expected
        )


def test_a_token_file_is_read_again(connect_as, tmp_path, advance):
    file = tmp_path / "token"
    file.write_text("one\n")
    link = connect_as({"tokenFile": "token", "token": "stale"})
    file.write_text("two")
    assert seen(link) == token("one")
    advance(61)
    assert seen(link) == token("two")
    file.write_text("")
    assert refused(link)
    assert seen(link) == token("two")
    file.write_text("three")
    assert refused(link)
    assert seen(link) == token("three")


def test_an_inline_key_never_reaches_a_file(connect_as, ca, monkeypatch):
    loaded_from = []
    load = ssl.SSLContext.load_cert_chain

    def spy(context, certificate, key, **options):
        loaded_from.append(Path(key).is_fifo())
        load(context, certificate, key, **options)

    monkeypatch.setattr(ssl.SSLContext, "load_cert_chain", spy)
    certificate, key = map(encoded, ca.issue("me"))
    link = connect_as({"client-certificate-data": certificate, "client-key-data": key})
    assert seen(link) == ["certificate: me"]
    assert loaded_from == [True]


def test_the_tls_context_changes_only_with_the_certificate(connect_as, ca):
    old, new = ca.issue("old"), ca.issue("new")
    link = connect_as({"client-certificate": old.cert.name, "client-key": old.key.name})
    first = asyncio.run(link.credentials())
    new.cert.replace(old.cert)
    assert refused(link)
    assert asyncio.run(link.credentials()).ssl is first.ssl
    new.key.replace(old.key)
    assert refused(link)
    assert seen(link) == ["certificate: new"]


def test_the_server_is_verified_unless_told_otherwise(connect_as, tmp_path):
    stranger = Authority(tmp_path, "stranger").cert.name
    for cluster in (
        {"certificate-authority": stranger},
        {"certificate-authority": None},
        {"tls-server-name": "other.example"},
    ):
        with pytest.raises(aiohttp.ClientConnectorCertificateError):
            seen(connect_as({}, cluster))
    assert seen(connect_as({}, {"tls-server-name": "api.example"})) == []
    unverified = connect_as({}, {"certificate-authority": None, "insecure-skip-tls-verify": True})
    assert (seen(unverified), unverified.ca_digest) == ([], "")


def test_older_authorities_are_not_held_to_strict_checks(connect_as):
    assert not asyncio.run(connect_as({}).credentials()).ssl.verify_flags & ssl.VERIFY_X509_STRICT


def test_in_cluster(tmp_path, ca, server, monkeypatch):
    (tmp_path / "ca.crt").write_bytes(ca.cert.read_bytes())
    (tmp_path / "token").write_text("pod")
    (tmp_path / "namespace").write_text("ci")
    monkeypatch.setattr(connection, "SERVICE_ACCOUNT", tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("KUBECONFIG", "")
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", str(server.server_port))
    link = connect(ConnectionFlags())
    assert (link.context, link.namespace, seen(link)) == ("in-cluster", "ci", token("pod"))
    assert refused(link)


def test_a_plugin_gets_its_arguments_environment_and_cluster(connect_as, plugin, tmp_path, ca):
    user = plugin(
        "reply(token=sys.argv[1] + os.environ['END'])",
        args=["a"],
        env=[{"name": "END", "value": "z"}],
        provideClusterInfo=True,
    )
    extension = {"name": "client.authentication.k8s.io/exec", "extension": {"audience": "x"}}
    link = connect_as(user, {"extensions": [extension]})
    assert not (tmp_path / "runs").exists()
    assert seen(link) == token("az")
    cluster = {"server": link.server, "certificate-authority-data": ca.bundle}
    spec = {"interactive": False, "cluster": cluster | {"config": {"audience": "x"}}}
    assert json.loads((tmp_path / "runs").read_text())["spec"] == spec


def test_a_stored_token_beats_a_plugin(connect_as, plugin):
    assert seen(connect_as(plugin("reply(token='run')") | {"token": "t"})) == token("t")


def test_a_plugin_runs_again_only_when_its_token_expires(connect_as, plugin, advance):
    expires = datetime.fromtimestamp(time.time() + 120, UTC).isoformat()
    link = connect_as(plugin(f"reply(token=str(count), expirationTimestamp='{expires}')"))
    assert seen(link) == seen(link) == token(1)
    advance(200)
    assert seen(link) == seen(link) == token(2)


def test_many_refusals_cause_one_renewal(connect_as, plugin):
    link = connect_as(plugin("reply(token=str(count))"))

    async def retry(used, delay):
        await asyncio.sleep(delay)
        assert link.reject(used)
        return (await link.credentials()).headers

    async def storm():
        used = await link.credentials()
        return set(await asyncio.gather(*(retry(used, n / 200) for n in range(50))))

    assert asyncio.run(storm()) == {(("Authorization", "Bearer 2"),)}


def test_a_plugin_can_issue_and_replace_certificates(connect_as, plugin, ca):
    pairs = [[path.read_text() for path in ca.issue(name)] for name in ("one", "two")]
    body = f"c, k = {pairs}[count - 1]; reply(clientCertificateData=c, clientKeyData=k)"
    link = connect_as(plugin(body))
    assert seen(link) == ["certificate: one"]
    assert refused(link)
    assert seen(link) == ["certificate: two"]


@pytest.mark.parametrize(
    ("body", "settings", "message"),
    [
        ("sys.exit('session expired')", {"installHint": "ask ops"}, "1\nsession expired\nask ops"),
        ("", {"command": "./absent", "installHint": "ask ops"}, "No such file.*\nask ops"),
        ("sys.exit('sent Bearer hunter2hunter2')", {}, r"sent Bearer \*\*\*"),
        ("sys.exit('bad hunter2')", {"env": [{"name": "API_KEY", "value": "hunter2"}]}, "bad"),
        ("print('hunter2')", {}, "did not print an ExecCredential"),
        ("reply()", {}, "must return a token"),
        ("reply(token='hunter2\\nx')", {}, "line break"),
        ("reply(clientCertificateData='x', clientKeyData='hunter2')", {}, "matching PEM pair"),
        ("reply(token='hunter2')", {"apiVersion": f"{V1}beta1"}, "did not answer in"),
    ],
)
def test_a_failed_plugin_sends_nothing(connect_as, plugin, server, body, settings, message):
    link = connect_as(plugin(body, **settings))
    for _ in range(2):
        with pytest.raises(TeardownError, match=message) as caught:
            seen(link)
        assert caught.value.exit_code == 1
        assert "hunter2" not in str(caught.value)
    assert server.callers == []


def test_a_plugin_that_hangs_is_ended(connect_as, plugin, tmp_path, monkeypatch):
    monkeypatch.setattr(exec_plugin, "UNATTENDED_SECONDS", 2)
    link = connect_as(plugin("(here / 'pid').write_text(str(os.getpid())); time.sleep(60)"))
    with pytest.raises(TeardownError, match="no answer in 2 s"):
        seen(link)
    with pytest.raises(ProcessLookupError):
        os.kill(int((tmp_path / "pid").read_text()), 0)


def jwt(lifetime):
    claims = json.dumps({"exp": int(time.time()) + lifetime}).encode()
    return f"e30.{base64.urlsafe_b64encode(claims).decode().rstrip('=')}.e30"


@pytest.fixture
def oidc(server, ca):
    server.replies["/.well-known/openid-configuration"] = 200, {"token_endpoint": f"{server.url}/t"}
    defaults = {
        "idp-issuer-url": server.url,
        "idp-certificate-authority": str(ca.cert),
        "client-id": "cli",
        "refresh-token": "hunter2",
    }
    return lambda config: {"auth-provider": {"name": "oidc", "config": defaults | config}}


def test_oidc_refreshes_in_memory(connect_as, oidc, server, tmp_path):
    stored, fresh = jwt(100), jwt(200)
    server.replies["/t"] = 200, {"access_token": "a", "id_token": fresh, "refresh_token": "next"}
    link = connect_as(oidc({"id-token": stored}))
    before = (tmp_path / "kc").read_bytes()
    assert seen(link) == token(stored)
    for used in (b"refresh_token=hunter2", b"refresh_token=next"):
        assert refused(link)
        assert seen(link) == token(fresh)
        assert used in server.bodies[-2]
    assert (tmp_path / "kc").read_bytes() == before


@pytest.mark.parametrize("config", [{}, {"refresh-token": ""}])
def test_oidc_that_cannot_refresh_is_an_error(connect_as, oidc, server, config):
    server.replies["/t"] = 400, {"error": "invalid_grant", "error_description": "hunter2"}
    with pytest.raises(TeardownError, match="log in again") as caught:
        seen(connect_as(oidc({"id-token": jwt(-5)} | config)))
    assert "hunter2" not in str(caught.value)


def test_an_unverified_issuer_is_sent_nothing(connect_as, oidc, server):
    with pytest.raises(TeardownError, match="could not be refreshed"):
        seen(connect_as(oidc({"idp-certificate-authority": ""})))
    assert server.callers == []
