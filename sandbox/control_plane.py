"""etcd, kube-apiserver and kube-controller-manager, with their flags."""

import json
import secrets
import uuid
from collections.abc import Sequence
from pathlib import Path

from sandbox import audit_file, binaries
from sandbox.loopback import AddressRange
from sandbox.objects import Obj
from sandbox.pki import Authority
from sandbox.processes import ProcessGroup

ADMIN = "admin"
TESTER = "tester"
KUBELET = "kubelet"
CONTROLLER_MANAGER = "system:kube-controller-manager"


class ControlPlane:
    def __init__(self, processes: ProcessGroup, addresses: AddressRange, audited: bool) -> None:
        self._processes, self._addresses, self._audited = processes, addresses, audited
        self._directory = processes.directory
        self.host = addresses.host
        self.port, etcd_port, peer_port = addresses.free_ports(3)
        self.server = f"https://{self.host}:{self.port}"
        self._etcd = f"http://{self.host}:{etcd_port}"
        self._etcd_peer = f"http://{self.host}:{peer_port}"
        self.audit_path = self._directory / "audit.log"
        self.authority = Authority(self._directory, "sandbox")
        self._signer = self.authority.issue("service-accounts")
        self.tokens = {
            user: secrets.token_hex(16) for user in (ADMIN, TESTER, KUBELET, CONTROLLER_MANAGER)
        }
        # Go never proxies loopback. Any other address, such as a Pod's IP or a webhook's URL,
        # is sent to a proxy that refuses. Service names resolve to loopback inside the server.
        self._env = {
            "HTTP_PROXY": addresses.dead_end,
            "HTTPS_PROXY": addresses.dead_end,
            "NO_PROXY": ".svc",
            # Fewer collections: memory is cheaper than CPU here.
            "GOGC": "200",
        }

    def start_etcd(self) -> None:
        flags = [
            "--data-dir=etcd",
            f"--listen-client-urls={self._etcd}",
            f"--advertise-client-urls={self._etcd}",
            f"--listen-peer-urls={self._etcd_peer}",
            f"--initial-advertise-peer-urls={self._etcd_peer}",
            f"--initial-cluster=default={self._etcd_peer}",
            "--unsafe-no-fsync",
            # A lone member still waits for an election before it serves.
            "--heartbeat-interval=40",
            "--election-timeout=200",
        ]
        self._processes.start(binaries.etcd(), flags, self._env)

    def start_apiserver(self) -> None:
        serving = self.authority.issue("apiserver", hosts=[self.host, "127.0.0.1", "localhost"])
        flags = [
            f"--etcd-servers={self._etcd}",
            f"--bind-address={self.host}",
            f"--advertise-address={self.host}",
            f"--secure-port={self.port}",
            f"--tls-cert-file={serving.cert}",
            f"--tls-private-key-file={serving.key}",
            f"--service-cluster-ip-range={self._addresses.cidr}",
            "--endpoint-reconciler-type=none",
            "--kubelet-preferred-address-types=InternalIP",
            "--allow-privileged",
            # Without the node lifecycle controller, nothing would lift that taint.
            "--disable-admission-plugins=TaintNodesByCondition",
            "--profiling=false",
            *self._authentication_flags(),
        ]
        if binaries.kube_minor() >= 32:
            # Streaming lists need progress notifications that this etcd does not send.
            flags.append("--feature-gates=WatchList=false")
        if self._audited:
            flags += [
                f"--audit-policy-file={self._write(json.dumps(audit_file.POLICY))}",
                f"--audit-log-path={self.audit_path}",
                "--audit-log-maxsize=100000",
            ]
        self._processes.start(binaries.server("kube-apiserver"), flags, self._env)

    def _authentication_flags(self) -> list[str]:
        front_proxy = Authority(self._directory, "front-proxy")
        proxy_client = front_proxy.issue("aggregator")
        tokens = "".join(
            f"{token},{user},{user},{'testers' if user == TESTER else 'system:masters'}\n"
            for user, token in self.tokens.items()
        )
        return [
            "--authorization-mode=RBAC",
            f"--token-auth-file={self._write(tokens)}",
            f"--client-ca-file={self.authority.cert}",
            f"--service-account-issuer={self.server}",
            f"--service-account-key-file={self._signer.key}",
            f"--service-account-signing-key-file={self._signer.key}",
            f"--requestheader-client-ca-file={front_proxy.cert}",
            "--requestheader-allowed-names=aggregator",
            "--requestheader-username-headers=X-Remote-User",
            "--requestheader-group-headers=X-Remote-Group",
            "--requestheader-extra-headers-prefix=X-Remote-Extra-",
            f"--proxy-client-cert-file={proxy_client.cert}",
            f"--proxy-client-key-file={proxy_client.key}",
        ]

    def start_controller_manager(self) -> None:
        flags = [
            f"--kubeconfig={self.kubeconfig(CONTROLLER_MANAGER)}",
            "--leader-elect=false",
            "--secure-port=0",
            "--controllers=*,-node-lifecycle-controller",
            f"--root-ca-file={self.authority.cert}",
            f"--service-account-private-key-file={self._signer.key}",
            # The default is a system directory, which it would try to create.
            f"--flex-volume-plugin-dir={self._directory / 'volume-plugins'}",
        ]
        self._processes.start(binaries.server("kube-controller-manager"), flags, self._env)

    def kubeconfig(
        self,
        user: str = TESTER,
        *,
        groups: Sequence[str] = (),
        token: str | None = None,
        server: str | None = None,
        namespace: str | None = None,
    ) -> Path:
        """Write a kubeconfig. A user without a token is given a client certificate."""
        credentials: Obj = {"token": token or self.tokens.get(user)}
        if not credentials["token"]:
            pair = self.authority.issue(user, groups=groups)
            credentials = {"client-certificate": str(pair.cert), "client-key": str(pair.key)}
        cluster = {
            "server": server or self.server,
            "certificate-authority-data": self.authority.bundle,
        }
        context = {"cluster": "sandbox", "user": user}
        if namespace:
            context["namespace"] = namespace
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "sandbox", "cluster": cluster}],
            "users": [{"name": user, "user": credentials}],
            "contexts": [{"name": "sandbox", "context": context}],
            "current-context": "sandbox",
        }
        return self._write(json.dumps(config), "kubeconfig")

    def _write(self, text: str, stem: str = "file") -> Path:
        path = self._directory / f"{stem}-{uuid.uuid4().hex[:8]}"
        path.write_text(text)
        return path
