"""One test's use of a sandbox."""

import itertools
import uuid
from contextlib import ExitStack

from sandbox import manifests, webhooks
from sandbox.client import Client
from sandbox.cluster import SYSTEM_NAMESPACES
from sandbox.controller import Controller
from sandbox.dams import Dams
from sandbox.inventory import inventory


class Cluster(Client):
    """The admin's client, with unique names, an audit mark, and stand-ins for one test."""

    def __init__(self, sandbox):
        super().__init__(sandbox.admin.api)
        self.sandbox = sandbox
        self.kubectl, self.helm, self.kubeconfig = sandbox.kubectl, sandbox.helm, sandbox.kubeconfig
        self.prefix = f"t{uuid.uuid4().hex[:6]}"
        self.group = f"{self.prefix}.example.org"
        self.audit = sandbox.audit()
        self._files = itertools.count()
        self._running = ExitStack()
        # Earlier tests leave their namespaces.
        present = {obj["metadata"]["name"] for obj in self.list("Namespace", metadata_only=True)}
        self._inherited = present - set(SYSTEM_NAMESPACES)

    def name(self, suffix):
        return f"{self.prefix}-{suffix}"

    def namespace(self, suffix="ns", **meta):
        """Create a namespace with its default contents, and return its unique name."""
        name = self.name(suffix)
        self.apply(manifests.namespace(name, **meta))
        furniture = [
            manifests.service_account("default", name),
            manifests.config_map("kube-root-ca.crt", name),
        ]
        self.wait_until(lambda: all(map(self.get, furniture)), f"the contents of {name}")
        return name

    def manifest(self, *objs):
        """Write the objects to a YAML file, and return its path."""
        path = self.sandbox.directory / f"{self.prefix}-{next(self._files)}.yaml"
        return manifests.write(path, objs)

    def inventory(self):
        """{Key: uid} for the whole cluster, less what earlier tests left."""
        return {
            key: uid
            for key, uid in inventory(self).items()
            if (key.name if key.kind == "Namespace" else key.namespace) not in self._inherited
        }

    def controller(self, workload, name=None):
        """A controller to declare work on and then `start()`."""
        return self._own(Controller(self.sandbox, workload, name))

    def admission_webhook(self, service, workload, decide):
        return self._own(webhooks.admission(self.sandbox, service, workload, decide))

    def conversion_webhook(self, service, workload, convert=None):
        return self._own(webhooks.conversion(self.sandbox, service, workload, convert))

    def dams(self, suffix="dams", **options):
        """Install the sample operator."""
        return self._own(Dams(self.sandbox, self.name(suffix), **options)).install()

    def close(self):
        self._running.close()
        if self.sandbox.kubelet.crashes:
            raise self.sandbox.kubelet.crashes.pop()

    def _own(self, stand_in):
        self._running.callback(stand_in.stop)
        return stand_in
