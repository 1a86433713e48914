"""Stand-ins for the Multiarch Tuning Operator and its operands, as of commit 21943765.

Tests gate Pods themselves, in place of the mutating webhook.
"""

import threading

from sandbox import manifests as m
from sandbox.objects import finalizers_of, is_terminating

GROUP = "multiarch.openshift.io"
OPERAND_CRD = m.crd(GROUP, "ClusterPodPlacementConfig", namespaced=False, versions=["v1beta1"])
CONFIG_CRD = m.crd(GROUP, "PodPlacementConfig", versions=["v1beta1"])
GATE = f"{GROUP}/scheduling-gate"
PLACEMENT = f"finalizers.{GROUP}/pod-placement"
NO_CONFIG = f"finalizers.{GROUP}/no-pod-placement-config"
OPERATOR = "multiarch-tuning-operator-controller-manager"
UNGATER, GATER = "pod-placement-controller", "pod-placement-web-hook"


def is_gated(pod):
    return {"name": GATE} in pod["spec"].get("schedulingGates", ())


class Multiarch:
    """Gates come off only while `inspected` is set, as if images took that long to inspect."""

    def __init__(self, cluster):
        self._cluster = cluster
        self.home, self.team = cluster.namespace("multiarch"), cluster.namespace("team")
        self.inspected = threading.Event()
        self.operator = m.deployment(OPERATOR, self.home, account=OPERATOR)
        self.ungater = m.deployment(UNGATER, self.home, account=UNGATER)
        self.gater = m.deployment(GATER, self.home)
        self.operand = m.obj(OPERAND_CRD, "cluster")
        self.config = m.obj(CONFIG_CRD, "local", self.team)
        service = m.service(f"{OPERATOR}-service", self.home, app=OPERATOR)
        rules = [m.rule(GROUP, "*"), m.rule("*", "*", "*")]
        parts = [OPERAND_CRD, CONFIG_CRD, *m.rbac(OPERATOR, self.home, rules), self.operator]
        cluster.apply([parts, service, self.operand, self.config])
        server = cluster.admission_webhook(service, self.operator, self._validate)
        guard = m.webhook_configuration(
            "multiarch", server.client_config, GROUP, "*", "UPDATE DELETE"
        )
        self.manifest = [*parts, service, guard]
        cluster.controller(self.operator, "manager").watch(OPERAND_CRD, self._reconcile).start()
        cluster.controller(self.ungater).every(0.1, self._ungate).start()
        cluster.wait_ready(self.ungater)
        cluster.wait_ready(self.gater)
        cluster.wait_finalizer(self.operand, NO_CONFIG)
        cluster.apply(guard)
        cluster.wait_until(lambda: "still exist" in str(cluster.delete_error(self.operand)))

    def add_gated_pod(self):
        gates = {"schedulingGates": [{"name": GATE}]}
        return self._cluster.apply(m.pod("waiting", self.team, spec=gates))

    def _validate(self, request):
        guarded = request["operation"] == "DELETE" and request["name"] == "cluster"
        if guarded and self._cluster.list(CONFIG_CRD):
            return "cannot delete ClusterPodPlacementConfig while PodPlacementConfigs still exist"
        return None

    def _ungate(self, ungater):
        for pod in filter(is_gated, ungater.list("Pod") if self.inspected.is_set() else ()):
            ungater.patch(pod, {"spec": {"schedulingGates": None}})

    def _reconcile(self, operator, operand):
        if is_terminating(operand):
            return self._finalize(operator, operand)
        if PLACEMENT not in finalizers_of(operand):
            return operator.add_finalizer(operand, PLACEMENT)
        configured = operator.list(CONFIG_CRD)
        (operator.add_finalizer if configured else operator.remove_finalizer)(operand, NO_CONFIG)
        for part in self._operands(operand):
            if not operator.get(part):
                operator.apply(part)
        return 0.3

    def _operands(self, operand):
        owners = [m.owner_reference(operand, controller=True)]
        return [
            *m.rbac(UNGATER, self.home, [m.rule("", "pods")], owners=owners),
            m.deployment(
                UNGATER, self.home, account=UNGATER, owners=owners, finalizers=[PLACEMENT]
            ),
            m.deployment(GATER, self.home, owners=owners),
        ]

    def _finalize(self, operator, operand):
        if PLACEMENT not in finalizers_of(operand):
            return None
        if NO_CONFIG in finalizers_of(operand):
            if not operator.list(CONFIG_CRD):
                operator.remove_finalizer(operand, NO_CONFIG)
            return 0.2
        operator.delete(self.gater)
        if any(map(is_gated, operator.list("Pod"))):
            return 0.2
        for held in operator.existing(self.ungater, operand):
            operator.remove_finalizer(held, PLACEMENT)
        operator.delete(self.ungater)
        return None
