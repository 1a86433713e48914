"""Each way of logging in reaches the real server as the right user."""

import json
import select
import socket
import socketserver
import sys
import threading

import pytest
import yaml

from sandbox import manifests as m
from tests.support.faults import relayed


@pytest.fixture
def kubeconfig(cluster, tmp_path):
    def write(user, name="config", **server):
        sandbox = cluster.sandbox
        address = {"server": sandbox.server, "certificate-authority": str(sandbox.authority.cert)}
        config = {
            "current-context": name,
            "contexts": [{"name": name, "context": {"cluster": name, "user": name}}],
            "clusters": [{"name": name, "cluster": address | server}],
            "users": [{"name": name, "user": user}],
        }
        (tmp_path / name).write_text(yaml.safe_dump(config))
        return tmp_path / name

    return write


def test_teardown_and_kubectl_agree_on_who_is_calling(cluster, cli, kubeconfig, tmp_path):
    tester, pair = cluster.sandbox.tokens["tester"], cluster.sandbox.authority.issue("certified")
    (tmp_path / "token").write_text(tester + "\n")
    certified = {"client-certificate": str(pair.cert), "client-key": str(pair.key)}
    files = [
        kubeconfig(certified, "first"),
        kubeconfig({"tokenFile": "token"}, "second"),
        kubeconfig({"token": tester, "as": "deputy", "as-groups": ["ops"]}, "third"),
    ]
    before = [file.read_bytes() for file in files]
    merged = ":".join(map(str, [tmp_path / "missing", *files]))
    cases = {
        (): "certified",
        ("--context", "second"): "tester",
        ("--context", "third"): "deputy",
        ("--context", "second", "--as", "flagged", "--as-group", "ops"): "flagged",
    }

    for flags, user in cases.items():
        whoami = cluster.kubectl("auth", "whoami", "-o", "json", *flags, kubeconfig=merged)
        cluster.audit.mark()
        cli("why", "ns/default", *flags, kubeconfig=merged)
        planned = cli("plan", "--recipe", "hnc", *flags, kubeconfig=merged).stdout
        assert json.loads(whoami.stdout)["status"]["userInfo"]["username"] == user
        assert f"as {user}\n" in planned
    assert [file.read_bytes() for file in files] == before


def test_a_plugins_token_that_expires_mid_run_is_renewed(cluster, cli, kubeconfig, tmp_path):
    ns, hold = cluster.namespace(), f"{cluster.group}/hold"
    account, *_ = cluster.apply(m.rbac("ci", ns, [m.rule("*", "*", "*")]))
    needs = {"config.kubernetes.io/depends-on": f"/namespaces/{ns}/ConfigMap/second"}
    first = cluster.apply(m.config_map("first", ns, finalizers=[hold], annotations=needs))
    second = cluster.apply(m.config_map("second", ns))
    issued, expired = tmp_path / "issued", set()

    def issue(token):
        credential = {"kind": "ExecCredential", "apiVersion": plugin["apiVersion"]}
        issued.write_text(json.dumps(credential | {"status": {"token": token}}))

    plugin = {"apiVersion": "client.authentication.k8s.io/v1", "interactiveMode": "Never"}
    plugin |= {"command": sys.executable, "args": ["-c", f"print(open({str(issued)!r}).read())"]}
    old = cluster.sandbox.tokens["tester"]
    issue(old)
    with relayed(cluster, lambda r: 401 if r.authorization in expired else None) as (_, relay):
        config = kubeconfig({"exec": plugin}, server=relay.url)
        run = cli.start("apply", "cm/first", "cm/second", "-n", ns, "--yes", kubeconfig=config)
        cluster.wait_until(lambda: cluster.audit.deletes(first), "the first delete")
        issue(cluster.token(account))
        expired.add(f"Bearer {old}")
        cluster.remove_finalizer(cluster.get(first), hold)
        run.wait(expect=0)

    assert cluster.audit.gone(second).user == m.username(account)


def test_a_proxy_carries_the_requests(cluster, cli, kubeconfig):
    sandbox, tunnels = cluster.sandbox, []

    class Tunnel(socketserver.BaseRequestHandler):
        def handle(self):
            tunnels.append(self.request.recv(65536).split()[:2])
            with socket.create_connection((sandbox.host, sandbox.port)) as upstream:
                self.request.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
                other = {self.request: upstream, upstream: self.request}
                while data := (ready := select.select(list(other), [], [])[0][0]).recv(65536):
                    other[ready].sendall(data)

    settings = cluster.apply(m.config_map("c", cluster.namespace()))
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Tunnel, False) as proxy:
        proxy.daemon_threads, proxy.request_queue_size = True, 128
        proxy.server_bind()
        proxy.server_activate()
        threading.Thread(target=proxy.serve_forever, args=(0.05,), daemon=True).start()
        url = {"proxy-url": f"http://127.0.0.1:{proxy.server_address[1]}"}
        config = kubeconfig({"token": sandbox.tokens["tester"]}, **url)
        cli("apply", "-f", cluster.manifest(settings), "--yes", kubeconfig=config, expect=0)
        proxy.shutdown()

    assert tunnels[0] == [b"CONNECT", f"{sandbox.host}:{sandbox.port}".encode()]
    assert cluster.get(settings) is None


def test_with_no_configuration_no_terminal_or_a_broken_file_it_says_so(cli, tmp_path):
    assert "no cluster is configured" in cli("plan", "ns/x", expect=1).stderr.lower()
    assert "--yes" in cli("apply", "ns/x", expect=2).stderr
    assert "empty" in cli("apply", "-l", "", "--yes", expect=2).stderr
    assert "Say what to remove" in cli("apply", "-n", "shop", "--yes", expect=2).stderr
    (tmp_path / "broken.yaml").write_text("kind: Secret\napiVersion: v1\nmetadata: [\n")
    assert "broken.yaml" in cli("apply", "-f", tmp_path / "broken.yaml", "--yes", expect=2).stderr
