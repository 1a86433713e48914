"""A stand-in for config-policy-controller, as of commit ecf24b40.

Each policy enforces one ConfigMap, and is evaluated hourly.
"""

from sandbox import manifests as m
from sandbox.objects import finalizers_of, is_terminating, key_of

GROUP = "policy.open-cluster-management.io"
CRD = m.crd(GROUP, "ConfigurationPolicy", plural="configurationpolicies")
FINALIZER = f"{GROUP}/delete-related-objects"
UNINSTALLING = f"{GROUP}/uninstalling"
NAME = "config-policy-controller"


class ConfigPolicyController:
    """One of possibly several controllers that share the CRD, each with its own namespace."""

    def __init__(self, cluster, suffix):
        self._cluster = cluster
        self.home, self.watched = cluster.namespace(suffix), cluster.namespace(f"{suffix}-managed")
        self.deployment = m.deployment(NAME, self.home, account=NAME)
        container = self.deployment["spec"]["template"]["spec"]["containers"][0]
        container["env"] = [{"name": "WATCH_NAMESPACE", "value": self.watched}]
        self.manifest = [*m.rbac(NAME, self.home, [m.rule("*", "*", "*")]), self.deployment]
        self._reconciled = {}
        cluster.apply([CRD, self.manifest])
        controller = cluster.controller(self.deployment)
        controller.watch(CRD, self._on_change, namespace=self.watched).start()
        cluster.wait_ready(self.deployment)

    def add_policy(self, name, prune="DeleteAll"):
        """Returns the policy and what it enforces."""
        cluster = self._cluster
        spec = {"remediationAction": "enforce", "pruneObjectBehavior": prune}
        policy = m.obj(CRD, name, self.watched, spec=spec)
        cluster.apply(policy)
        cluster.wait_until(lambda: "status" in cluster.get(policy), f"the status of {name}")
        return policy, self._enforced(policy)

    def _enforced(self, policy):
        return m.config_map(key_of(policy).name, self.home)

    def _on_change(self, controller, policy):
        """Upstream's event filter passes over most changes to metadata."""
        meta = policy["metadata"]
        state = meta["generation"], meta.get("annotations", {}).get(UNINSTALLING)
        if is_terminating(policy) or self._reconciled.get(meta["uid"]) != state:
            self._reconcile(controller, policy)
            self._reconciled[meta["uid"]] = state

    def _reconcile(self, controller, policy):
        pruning = policy["spec"]["pruneObjectBehavior"] in ("DeleteAll", "DeleteIfCreated")
        if self._is_uninstalling(controller):
            return controller.remove_finalizer(policy, FINALIZER)
        if is_terminating(policy):
            if pruning and FINALIZER in finalizers_of(policy):
                controller.delete(self._enforced(policy))
            return controller.remove_finalizer(policy, FINALIZER)
        (controller.add_finalizer if pruning else controller.remove_finalizer)(policy, FINALIZER)
        controller.apply(enforced := self._enforced(policy))
        related = {"object": enforced, "properties": {"createdByPolicy": True}}
        return controller.patch(policy, {"status": {"relatedObjects": [related]}}, "status")

    def _is_uninstalling(self, controller):
        deployment, crd = controller.get(self.deployment), controller.get(CRD)
        marks = deployment["metadata"].get("annotations", {}) if deployment else {}
        return marks.get(UNINSTALLING, "") not in ("", "false") or not crd or is_terminating(crd)
