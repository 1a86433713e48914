"""A stand-in for OLM v1's operator-controller, with the Helm runtime."""

from sandbox import manifests as m
from sandbox.objects import finalizers_of, is_terminating
from tests.stand_ins.operand import Operand

GROUP = "olm.operatorframework.io"
FINALIZER = f"{GROUP}/cleanup-unpack-cache"


class OlmV1:
    """With `rewrites`, it acts as v1.3 does, and goes on applying a terminating extension."""

    def __init__(self, cluster, *, rewrites=False):
        self._cluster, self._rewrites = cluster, rewrites
        self.namespace = home = cluster.name("olmv1")
        meta = {"labels": {"app.kubernetes.io/part-of": "olm"}}
        name = "operator-controller-controller-manager"
        self.crd = m.crd(GROUP, "ClusterExtension", namespaced=False)
        self.deployment = m.deployment(name, home, account=name, **meta)
        account = m.service_account(name, home, **meta)
        self.manifest = [
            *(m.namespace(home), self.crd, account, self.deployment),
            m.binding(f"{home}-admin", "cluster-admin", account, **meta),
        ]
        self._operands = {}

    def install(self):
        cluster = self._cluster
        cluster.apply(self.manifest, manager="kubectl")
        controller = cluster.controller(self.deployment, "operator-controller")
        owned = ["Deployment", "ServiceAccount", "CustomResourceDefinition"]
        controller.watch(self.crd, self._reconcile, owns=owned).start()
        cluster.wait_ready(self.deployment)
        return self

    def extend(self, name, namespace, **pod):
        """Returns the ClusterExtension and its operator, once that runs."""
        operand = self._operands[name] = Operand(self._cluster, name, namespace, **pod)
        spec = {"namespace": namespace, "source": {"catalog": {"packageName": f"{name}-package"}}}
        extension = m.obj(self.crd, name, spec=spec)
        self._cluster.apply(extension, manager="kubectl")
        return extension, operand.start()

    def _reconcile(self, process, extension):
        if not is_terminating(extension):
            if FINALIZER not in finalizers_of(extension):
                return process.add_finalizer(extension, FINALIZER)
        elif FINALIZER in finalizers_of(extension):
            return process.remove_finalizer(extension, FINALIZER)
        elif not self._rewrites:
            return None
        self._apply(process, extension)
        return 0.02 if is_terminating(extension) else 0.3

    def _apply(self, process, extension):
        name = extension["metadata"]["name"]
        operand = self._operands[name]
        marks = {
            "labels": {f"{GROUP}/owner-kind": "ClusterExtension", f"{GROUP}/owner-name": name},
            "ownerReferences": [m.owner_reference(extension, controller=True, block=True)],
        }
        for obj in (operand.crd, *operand.parts):
            live = process.get(obj)
            if not (live and live["metadata"].get("ownerReferences")):
                process.apply(obj | {"metadata": obj["metadata"] | marks})
