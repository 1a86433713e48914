"""A whole cluster on loopback, as a context manager."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Self

from sandbox import binaries, commands, manifests
from sandbox.api import Api
from sandbox.audit import AuditLog
from sandbox.client import Client
from sandbox.control_plane import ADMIN, KUBELET, TESTER, ControlPlane
from sandbox.errors import ApiError, SandboxError
from sandbox.kubelet import Kubelet
from sandbox.loopback import AddressRange
from sandbox.objects import ref
from sandbox.processes import ProcessGroup
from sandbox.waiting import wait_until

SYSTEM_NAMESPACES = ("default", "kube-system", "kube-public", "kube-node-lease")


class Sandbox:
    """A real control plane with a stand-in kubelet. `admin` is the client for setting things up.

    `tester` is an ordinary user bound to cluster-admin, so it is throttled as real users are.
    """

    def __init__(self, *, audit: bool = True) -> None:
        self._audited = audit

    def __enter__(self) -> Self:
        binaries.require_supported_platform()
        binaries.kube_minor()
        with ExitStack() as stack:
            addresses = stack.enter_context(closing(AddressRange()))
            self.processes = stack.enter_context(closing(ProcessGroup()))
            self.directory = self.processes.directory
            self._plane = plane = ControlPlane(self.processes, addresses, self._audited)
            self.host, self.port, self.server = plane.host, plane.port, plane.server
            self.authority, self.tokens = plane.authority, plane.tokens
            self.kubeconfig = plane.kubeconfig
            self.admin_kubeconfig = plane.kubeconfig(ADMIN)
            self.tester_kubeconfig = plane.kubeconfig(TESTER)
            api = Api(self.server, self.authority.cert, self.tokens[ADMIN])
            self.admin = Client(stack.enter_context(closing(api)))
            node = Client(api.acting_as(self.tokens[KUBELET], "kubelet"))
            self.kubelet = Kubelet(node, self.host, self.authority)
            stack.callback(self.kubelet.stop)
            self._boot()
            self._cleanup = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def audit(self) -> AuditLog:
        """The requests from now on."""
        if not self._audited:
            raise SandboxError("This sandbox was started with audit=False.")
        return AuditLog(self._plane.audit_path, self.admin.api)

    @contextmanager
    def apiserver_down(self) -> Iterator[None]:
        """Kill the API server, and have it back on the same address when the block ends."""
        self.processes.kill("kube-apiserver")
        try:
            yield
        finally:
            self._start_apiserver()

    def restart_apiserver(self) -> None:
        with self.apiserver_down():
            pass

    def kubectl(
        self, *args: object, stdin: str = "", kubeconfig: Path | None = None, expect: int | None = 0
    ) -> commands.Result:
        """Runs as the admin unless given another kubeconfig."""
        argv = [binaries.kubectl(), *args]
        return commands.run(argv, self.environment(kubeconfig), stdin).expect(expect)

    def helm(
        self,
        *args: object,
        major: int = 3,
        kubeconfig: Path | None = None,
        env: dict[str, str] | None = None,
        expect: int | None = 0,
    ) -> commands.Result:
        argv = [binaries.helm(major), *args]
        return commands.run(argv, self.environment(kubeconfig) | (env or {})).expect(expect)

    def environment(self, kubeconfig: Path | None = None) -> dict[str, str]:
        """For a program that should see this cluster, and leave nothing in the user's home."""
        homes = ("HOME", "XDG_CACHE_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME")
        private = dict.fromkeys(homes, str(self.directory / "home"))
        return commands.environment(kubeconfig or self.admin_kubeconfig) | private

    def _boot(self) -> None:
        self._plane.start_etcd()
        self._start_apiserver()
        self._plane.start_controller_manager()
        self.kubelet.start()
        self.admin.apply(manifests.binding("sandbox:tester", "cluster-admin", TESTER))
        furniture = [
            ref(kind, name, namespace)
            for namespace in SYSTEM_NAMESPACES
            for kind, name in (("ServiceAccount", "default"), ("ConfigMap", "kube-root-ca.crt"))
        ]
        self._await("the controller manager", lambda: all(map(self.admin.get, furniture)))
        self._await("aggregated roles", self._roles_are_aggregated)

    def _roles_are_aggregated(self) -> bool:
        roles = self.admin.existing(ref("ClusterRole", name) for name in ("view", "edit", "admin"))
        view, edit, admin = (role.get("rules") or [] for role in roles)
        return bool(view) and all(r in edit for r in view) and all(r in admin for r in edit)

    def _start_apiserver(self) -> None:
        self._plane.start_apiserver()
        self._await("the API server", lambda: self.admin.api.open("GET", "/readyz").status == 200)

    def _await(self, what: str, probe: Callable[[], bool]) -> None:
        def ready() -> bool:
            self.processes.check()
            try:
                return probe()
            except ApiError:
                return False

        wait_until(ready, what, timeout=120)
