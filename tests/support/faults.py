"""Products to tear down under faults, and the judgement that follows."""

import itertools
import threading
from contextlib import contextmanager

from sandbox import manifests as m
from sandbox.faults import RESET_AFTER, RESET_BEFORE, FaultRelay
from tests.support.charts import HookedApp, Release


@contextmanager
def relayed(cluster, choose, **options):
    """Gives a kubeconfig that goes through a fault relay, and the relay."""
    with FaultRelay(cluster.sandbox, choose, **options) as relay:
        yield cluster.kubeconfig(server=relay.url), relay


def kill_at_write(cluster, cli, command, number, *, landed):
    """Kills the command as it sends a given write. Returns False if it made fewer."""
    writes, runs, killed = itertools.count(1), [], threading.Event()

    def choose(request):
        if killed.is_set():
            return RESET_BEFORE
        if not (request.is_write and next(writes) == number):
            return None
        killed.set()
        runs[0].signal(9)
        return RESET_AFTER if landed else RESET_BEFORE

    with relayed(cluster, choose) as (kubeconfig, _):
        runs.append(cli.start(*command, kubeconfig=kubeconfig))
        runs[0].wait()
    return killed.is_set()


def join_at_write(cluster, cli, command, number):
    """Holds a given write until a second run has made its plan. Returns both results."""
    writes, runs = itertools.count(1), []

    def choose(request):
        if request.is_write and next(writes) == number:
            runs.append(cli.start(*command))
            runs[1].wait_for_output("Target")

    with relayed(cluster, choose) as (kubeconfig, _):
        runs.append(cli.start(*command, kubeconfig=kubeconfig))
        return runs[0].wait(), runs[1].wait()


class HookedRelease:
    def __init__(self, cluster):
        self._cluster, namespace = cluster, cluster.namespace()
        self._before = cluster.inventory()
        self._app = app = HookedApp(namespace, seconds=0.3)
        manifest = [*app.manifest, *(m.config_map(f"c{n}", namespace) for n in range(8))]
        self._release = Release(cluster, "app", namespace).install(manifest).upgrade(manifest)
        self._pods = cluster.wait_ready(app.deployment)
        self.command = ("apply", *self._release.target, "--yes")

    def assert_removed_in_order(self):
        app, audit = self._app, self._cluster.audit
        assert self._cluster.inventory() == self._before
        jobs = audit.entries(verb="create", resource="jobs", code=201)
        assert [job.name for job in jobs] == ["app-drain", "app-sweep"]
        audit.assert_order(app.pre, self._pods, app.account, app.post, self._release.record(2))


class Operator:
    def __init__(self, cluster):
        self._cluster = cluster
        tenant = cluster.namespace("tenant")
        self._before = cluster.inventory()
        self.dams = dams = cluster.dams(cleanup=0.2, shutdown=0.5)
        dams.add_sluices(tenant, 8)
        self._pods = cluster.pods(dams.keeper)
        self.command = ("apply", "-f", dams.write_manifest(), "--allow", "foreign-instances", "-y")

    def assert_removed_in_order(self):
        dams, audit = self.dams, self._cluster.audit
        assert self._cluster.inventory() == self._before
        audit.assert_order(dams.sluices, dams.dam, dams.keeper)
        audit.assert_order(dams.sluices, dams.sluice_crd)
        # Cluster-wide RBAC and the namespace do not need each other.
        audit.assert_order(self._pods, dams.keeper_rbac)
        audit.assert_order(self._pods, dams.keeper_rbac[0], dams.namespace)
        cleaners = {audit.finalizer_removed(s, dams.sluice_finalizer).user for s in dams.sluices}
        assert cleaners == {dams.gates_controller.user}
        cleaner = audit.finalizer_removed(dams.dam, dams.dam_finalizer).user
        assert cleaner == dams.keeper_controller.user
