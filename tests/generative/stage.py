"""A control plane that many seeds use in turn, with its kinds, users and storage driver."""

import threading
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field

from sandbox import ApiError, Sandbox, ref, wait_until
from sandbox import manifests as m
from sandbox.aggregated import AggregatedApi
from sandbox.aggregated_kinds import Mirror
from sandbox.objects import key_of, kind_of
from sandbox.reconciling import Informer, WorkQueue

GROUP = "stage.example.org"
WIDGET = m.crd(GROUP, "Widget")
# The kind that an operator serves, in the worlds that have one.
DATABASE = m.crd(GROUP, "Database")
# Served by an operator that is never in the target.
RUNNER = m.crd(GROUP, "Runner")
# Served by nothing. Rights to any kind of a group could pass for its controller's.
RELIC = m.crd("relics.example.net", "Relic")
REGION = m.crd(GROUP, "Region", namespaced=False)
# Only the cluster's admin has any right to this kind.
LEDGER = m.crd(GROUP, "Ledger")
POLICY = m.crd("crd.projectcalico.org", "NetworkPolicy", plural="networkpolicies")
POLICY_FACE = "projectcalico.org/v3/NetworkPolicy"
PROJECT = "project.openshift.io/v1/Project"
DRIVER = "disk.example.org"
RECLAIM_DELAY = f"{DRIVER}/seconds"

CLUSTER_ADMIN, ADMIN, EDITOR, CLAIM_BLIND = "cluster-admin", "admin", "edit", "edit-but-claims"
_PLATFORM = "platform"


@dataclass(kw_only=True)
class _Face(Mirror):
    """Lists nothing until `namespaces` is set: its watches poll, and most seeds do not need it."""

    namespaces: set[str] = field(default_factory=set)

    def list(self, namespace, selector, caller):
        if not self.namespaces or (namespace and namespace not in self.namespaces):
            return []
        return super().list(namespace, selector, caller)


class _Plane(Sandbox):
    def restart_controller_manager(self):
        self.processes.kill("kube-controller-manager")
        self._plane.start_controller_manager()


class Stage:
    """Each user is an account, named after the ClusterRole that it is given."""

    def __init__(self, sandbox, running: ExitStack):
        self.sandbox, self.admin = sandbox, sandbox.admin
        crds = [WIDGET, DATABASE, RUNNER, RELIC, REGION, LEDGER, POLICY]
        self.admin.apply([m.namespace(_PLATFORM), crds])
        self._tokens = self._add_users()
        self.policies = _Face(
            POLICY_FACE, plural="networkpolicies", client=self.admin, stored=POLICY, same_uid=False
        )
        self.projects = _Face(PROJECT, namespaced=False, client=self.admin, stored="Namespace")
        running.enter_context(AggregatedApi(sandbox, _PLATFORM, [self.policies, self.projects]))
        running.enter_context(_reclaiming(sandbox))
        # A running collector would take up to 40 s to learn the new kinds.
        sandbox.restart_controller_manager()
        self._await_collector()

    def account(self, user):
        return ref("ServiceAccount", user, _PLATFORM)

    def kubeconfig(self, user, server=None):
        return self.sandbox.kubeconfig(user, token=self._tokens[user], server=server)

    def plural(self, obj):
        return self.admin.api.resource(kind_of(obj)).plural

    def resource(self, obj):
        """As kubectl takes it, such as `deployments.apps`."""
        return f"{self.plural(obj)}.{key_of(obj).group}".removesuffix(".")

    def may(self, user, verb, obj):
        """Whether the server lets the user do this to the object's kind, where the object is."""
        key = key_of(obj)
        asked = {"group": key.group, "resource": self.plural(obj), "namespace": key.namespace}
        spec = {
            "user": m.username(self.account(user)),
            "groups": ["system:authenticated", "system:serviceaccounts"],
            "resourceAttributes": asked | {"verb": verb},
        }
        path = "/apis/authorization.k8s.io/v1/subjectaccessreviews"
        return self.admin.api.request("POST", path, {"spec": spec})["status"]["allowed"]

    def _add_users(self):
        custom = m.rule(GROUP, "widgets databases", "*")
        edit = self.admin.get(ref("ClusterRole", EDITOR))["rules"]
        but_claims = [
            rule | {"resources": rest}
            for rule in edit
            if (rest := [r for r in rule["resources"] if "persistentvolumeclaims" not in r])
        ]
        into_edit = {"rbac.authorization.k8s.io/aggregate-to-edit": "true"}
        users = (CLUSTER_ADMIN, ADMIN, EDITOR, CLAIM_BLIND)
        self.admin.apply(
            [
                [self.account(user) for user in users],
                m.role("edit-custom-kinds", [custom], labels=into_edit),
                m.role(CLAIM_BLIND, [*but_claims, custom]),
                m.binding("stage-admin", CLUSTER_ADMIN, self.account(CLUSTER_ADMIN)),
            ]
        )
        wait_until(lambda: custom in self.admin.get(ref("ClusterRole", ADMIN))["rules"])
        return {user: self.admin.token(self.account(user)) for user in users}

    def _await_collector(self):
        owner = self.admin.apply(m.obj(WIDGET, "probe", _PLATFORM))
        dependent = self.admin.apply(m.config_map("probe", _PLATFORM, owners=[owner]))
        self.admin.delete(owner)
        self.admin.wait_gone(dependent, timeout=120)


@contextmanager
def open_stage():
    with ExitStack() as running:
        yield Stage(running.enter_context(_Plane()), running)


@contextmanager
def _reclaiming(sandbox):
    """Plays a storage driver, which deletes each released volume whose policy says so."""
    stopped = threading.Event()

    def reclaim(uid):
        volume = volumes.objects.get(uid)
        if (
            volume
            and "csi" in volume["spec"]
            and volume["status"].get("phase") == "Released"
            and volume["spec"]["persistentVolumeReclaimPolicy"] == "Delete"
            and not stopped.wait(float(volume["metadata"]["annotations"][RECLAIM_DELAY]))
        ):
            with suppress(ApiError):
                sandbox.admin.delete(volume)

    queue = WorkQueue(reclaim, 8, sandbox.kubelet.crashes)
    volumes = Informer(sandbox.admin, "PersistentVolume", lambda v: queue.add(v["metadata"]["uid"]))
    volumes.start()
    try:
        yield
    finally:
        stopped.set()
        volumes.stop()
        queue.stop()
