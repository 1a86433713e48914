"""The sample operator.

Deployment `keeper` finalizes the cluster-scoped Dam, and makes Deployment `gates` for it at run
time. `gates` finalizes the Sluices in other namespaces. Deleting the Dam first takes `gates`
along and strands the Sluices; deleting the manifest all at once strands the Dam too.
"""

from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Self

from sandbox import manifests as m
from sandbox.cluster import Sandbox
from sandbox.controller import Controller, Process
from sandbox.objects import Obj, ref

_MANAGE = "get list watch create update patch delete"
_RBAC = "rbac.authorization.k8s.io"


class Dams:
    """`name` is the operator's namespace, and prefixes everything else that must be unique.

    `cleanup` is the time that each finalizer takes, `shutdown` the time that each Pod takes.
    """

    def __init__(
        self, sandbox: Sandbox, name: str = "dams", *, cleanup: float = 0.05, shutdown: float = 0
    ) -> None:
        self._sandbox, self._shutdown = sandbox, shutdown
        self.name, self.group = name, f"{name}.example.org"
        self.dam_finalizer = f"{self.group}/drain"
        self.sluice_finalizer = f"{self.group}/cleanup"
        self.namespace = m.namespace(name)
        self.dam_crd = m.crd(self.group, "Dam", namespaced=False)
        self.sluice_crd = m.crd(self.group, "Sluice")
        self.keeper_rbac = m.rbac("keeper", name, self._keeper_rules())
        self.keeper = m.deployment("keeper", name, account="keeper", shutdown=shutdown)
        self.dam = m.obj(self.dam_crd, "cluster")
        self.manifest = [
            *(self.namespace, self.dam_crd, self.sluice_crd),
            *(*self.keeper_rbac, self.keeper, self.dam),
        ]
        *self.gates_rbac, self.gates = self._gates_parts()
        self.lease = ref("Lease", "keeper-leader", name)
        self.sluices: list[Obj] = []

        self.keeper_controller = Controller(sandbox, self.keeper).hold_lease("keeper-leader")
        self.keeper_controller.finalize(
            self.dam_crd,
            self.dam_finalizer,
            delay=cleanup,
            on_live=self._build_gates,
            owns=["Deployment"],
        )
        self.gates_controller = Controller(sandbox, self.gates)
        self.gates_controller.finalize(self.sluice_crd, self.sluice_finalizer, delay=cleanup)

    def install(self) -> Self:
        """Returns once both controllers run and the Dam is held by its finalizer."""
        admin = self._sandbox.admin
        self.keeper_controller.start()
        self.gates_controller.start()
        admin.apply(self.manifest)
        admin.wait_ready(self.gates)
        admin.wait_until(lambda: admin.get(self.lease), "the keeper's Lease")
        return self

    def add_sluices(self, namespace: str, names: int | Sequence[str] = 1) -> list[Obj]:
        """Make Sluices, and their namespace if need be; return once `gates` holds them."""
        if isinstance(names, int):
            names = [f"sluice-{len(self.sluices) + index}" for index in range(names)]
        admin = self._sandbox.admin
        sluices = [m.obj(self.sluice_crd, name, namespace) for name in names]
        admin.apply([m.namespace(namespace), sluices])
        admin.wait_finalizer(sluices, self.sluice_finalizer)
        self.sluices += sluices
        return sluices

    def write_manifest(self, path: Path | None = None) -> Path:
        return m.write(path or self._sandbox.directory / f"{self.name}.yaml", self.manifest)

    def stop(self) -> None:
        with ExitStack() as stack:
            stack.callback(self.keeper_controller.stop)
            stack.callback(self.gates_controller.stop)

    def _keeper_rules(self) -> list[Obj]:
        return [
            m.rule(self.group, "dams dams/status dams/finalizers"),
            m.rule("apps", "deployments", _MANAGE),
            m.rule("", "serviceaccounts", _MANAGE),
            m.rule("coordination.k8s.io", "leases", _MANAGE),
            # It grants rights over Sluices without holding them, so only `gates` can serve them.
            m.rule(_RBAC, "clusterroles clusterrolebindings", f"{_MANAGE} escalate bind"),
        ]

    def _gates_parts(self, *owners: Obj) -> list[Obj]:
        rules = [m.rule(self.group, "sluices sluices/status")]
        return [
            *m.rbac("gates", self.name, rules, owners=owners),
            m.deployment(
                "gates", self.name, account="gates", shutdown=self._shutdown, owners=owners
            ),
        ]

    def _build_gates(self, keeper: Process, dam: Obj) -> None:
        for part in self._gates_parts(m.owner_reference(dam, controller=True)):
            if not keeper.get(part):
                keeper.apply(part)
