"""A small operator for OLM and GitOps tools to install."""

from contextlib import contextmanager

from sandbox import manifests as m

_HOLD = "kubernetes.io/test-hold"


class Operand:
    """Its Deployment finalizes Widgets, by a right that only its ClusterRole gives it."""

    def __init__(self, cluster, name, namespace, **pod):
        self._cluster = cluster
        group = f"{name}.{cluster.group}"
        self.finalizer = f"{group}/cleanup"
        self.crd = m.crd(group, "Widget")
        self.rbac = m.rbac(name, namespace, [m.rule(group, "widgets")])
        self.account = self.rbac[0]
        self.deployment = m.deployment(name, namespace, account=name, **pod)
        self.parts = [*self.rbac, self.deployment]

    def start(self):
        """Returns once its Pod runs, whoever installs it."""
        cluster = self._cluster
        self.pods = cluster.wait_ready(self.deployment)
        if live := cluster.get(self.crd):
            cluster.api.learn(live)
            self.controller = cluster.controller(self.deployment)
            self.controller.finalize(self.crd, self.finalizer, delay=0.3).start()
        return self

    @contextmanager
    def slow_to_stop(self):
        """Its Pod cannot go inside this block, however slow the machine."""
        self._cluster.patch(self.pods[0], {"metadata": {"finalizers": [_HOLD]}})
        yield
        self._cluster.patch(self.pods[0], {"metadata": {"finalizers": None}})

    def kill_midway(self, cli, *args):
        """Kills a run while it waits for the Pod, which must still have its rights."""
        cluster = self._cluster
        with self.slow_to_stop():
            run = cli.start("apply", *args)
            cluster.wait_until(lambda: run.finished or not cluster.get(self.deployment), timeout=60)
            assert not run.finished, run
            run.kill()
            assert len(cluster.existing(self.rbac)) == len(self.rbac), run

    def widget(self, name, namespace):
        """Makes one as a user would, and returns once it is held."""
        widget = m.obj(self.crd, name, namespace)
        self._cluster.apply(widget, manager="kubectl")
        self._cluster.wait_finalizer(widget, self.finalizer)
        return widget
