"""The kinds that a cluster serves, and the built-in ones that rules know by name."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from msgspec import Struct

from teardown.model.refs import GroupKind, Ref

NAMESPACE = ("", "Namespace")
NODE = ("", "Node")
POD = ("", "Pod")
SECRET = ("", "Secret")
CONFIG_MAP = ("", "ConfigMap")
ACCOUNT = ("", "ServiceAccount")
SERVICE = ("", "Service")
ENDPOINTS = ("", "Endpoints")
EVENT = ("", "Event")
QUOTA = ("", "ResourceQuota")
CLAIM = ("", "PersistentVolumeClaim")
VOLUME = ("", "PersistentVolume")
DEPLOYMENT = ("apps", "Deployment")
REPLICA_SET = ("apps", "ReplicaSet")
STATEFUL_SET = ("apps", "StatefulSet")
DAEMON_SET = ("apps", "DaemonSet")
JOB = ("batch", "Job")
CRON_JOB = ("batch", "CronJob")
CRD = ("apiextensions.k8s.io", "CustomResourceDefinition")
API_SERVICE = ("apiregistration.k8s.io", "APIService")
LEASE = ("coordination.k8s.io", "Lease")
ENDPOINT_SLICE = ("discovery.k8s.io", "EndpointSlice")
INGRESS = ("networking.k8s.io", "Ingress")
INGRESS_CLASS = ("networking.k8s.io", "IngressClass")
NETWORK_POLICY = ("networking.k8s.io", "NetworkPolicy")
RESOURCE_CLAIM = ("resource.k8s.io", "ResourceClaim")
RESOURCE_CLAIM_TEMPLATE = ("resource.k8s.io", "ResourceClaimTemplate")
DEVICE_CLASS = ("resource.k8s.io", "DeviceClass")
TRUST_BUNDLE = ("certificates.k8s.io", "ClusterTrustBundle")
RUNTIME_CLASS = ("node.k8s.io", "RuntimeClass")
PRIORITY_CLASS = ("scheduling.k8s.io", "PriorityClass")
STORAGE_CLASS = ("storage.k8s.io", "StorageClass")
CSI_DRIVER = ("storage.k8s.io", "CSIDriver")

PROJECT = ("project.openshift.io", "Project")
GATEWAY = ("gateway.networking.k8s.io", "Gateway")
GATEWAY_CLASS = ("gateway.networking.k8s.io", "GatewayClass")

RBAC_GROUP = "rbac.authorization.k8s.io"
ROLE = (RBAC_GROUP, "Role")
CLUSTER_ROLE = (RBAC_GROUP, "ClusterRole")
ROLE_BINDING = (RBAC_GROUP, "RoleBinding")
CLUSTER_ROLE_BINDING = (RBAC_GROUP, "ClusterRoleBinding")
ROLES = (ROLE, CLUSTER_ROLE)
BINDINGS = (ROLE_BINDING, CLUSTER_ROLE_BINDING)

ADMISSION_GROUP = "admissionregistration.k8s.io"
POLICY = (ADMISSION_GROUP, "ValidatingAdmissionPolicy")
POLICY_BINDING = (ADMISSION_GROUP, "ValidatingAdmissionPolicyBinding")
MUTATING_WEBHOOKS = (ADMISSION_GROUP, "MutatingWebhookConfiguration")
WEBHOOK_CONFIGS = ((ADMISSION_GROUP, "ValidatingWebhookConfiguration"), MUTATING_WEBHOOKS)
REGISTRATIONS = (*WEBHOOK_CONFIGS, API_SERVICE)

WORKLOADS = (
    DEPLOYMENT,
    STATEFUL_SET,
    DAEMON_SET,
    CRON_JOB,
    JOB,
    REPLICA_SET,
    ("", "ReplicationController"),
    POD,
)

# Kinds that are only another way to a built-in kind's objects.
_MIRRORS = {
    ("events.k8s.io", "Event"): EVENT,
    PROJECT: NAMESPACE,
    **{("authorization.openshift.io", gk[1]): gk for gk in (*ROLES, *BINDINGS)},
}

_BUILT_IN_GROUPS = {"", "apps", "autoscaling", "batch", "policy"} | {
    f"{name}.k8s.io"
    for name in (
        "admissionregistration",
        "apiextensions",
        "apiregistration",
        "authentication",
        "authorization",
        "certificates",
        "coordination",
        "discovery",
        "events",
        "flowcontrol.apiserver",
        "internal.apiserver",
        "networking",
        "node",
        "rbac.authorization",
        "resource",
        "scheduling",
        "storage",
        "storagemigration",
    )
}


def is_custom(group: str) -> bool:
    """Whether a CRD or an aggregated server, rather than Kubernetes itself, defines the group."""
    return group not in _BUILT_IN_GROUPS


def namespace_ref(name: str) -> Ref:
    return Ref(*NAMESPACE, "", name)


class Kind(Struct, frozen=True):
    """One resource. Where two serve one kind, the second is called `Kind/plural`."""

    group: str
    kind: str
    plural: str
    namespaced: bool
    versions: tuple[str, ...] = ("v1",)  # The one to use comes first.
    verbs: frozenset[str] = frozenset({"get", "list", "watch", "create", "patch", "delete"})
    aliases: tuple[str, ...] = ()

    @property
    def gk(self) -> GroupKind:
        return self.group, self.kind

    @property
    def api_version(self) -> str:
        return f"{self.group}/{self.versions[0]}" if self.group else self.versions[0]

    @property
    def resource(self) -> str:
        """The name that kubectl reads without doubt, which is also the name of its CRD."""
        return f"{self.plural}.{self.group}" if self.group else self.plural

    @property
    def crd(self) -> Ref:
        return Ref(*CRD, "", self.resource)

    def ref(self, namespace: str, name: str) -> Ref:
        return Ref(self.group, self.kind, namespace if self.namespaced else "", name)


class Catalog:
    """What discovery reported. `dead` names the APIServices that did not answer."""

    def __init__(self, kinds: Iterable[Kind], dead: Iterable[str] = ()) -> None:
        self.kinds = {kind.gk: kind for kind in kinds}
        self.dead = frozenset(dead)
        self._by_resource = {kind.resource: kind for kind in self.kinds.values()}
        self.by_name: dict[str, list[Kind]] = defaultdict(list)
        for kind in self.stored():
            self.by_name[kind.kind].append(kind)

    def get(self, gk: GroupKind) -> Kind | None:
        return self.kinds.get(gk)

    def stored_as(self, gk: GroupKind) -> Kind | None:
        return self.kinds.get(_MIRRORS.get(gk, gk))

    def with_mirrors(self, gk: GroupKind) -> list[Kind]:
        gks = [gk, *(mirror for mirror, stored in _MIRRORS.items() if stored == gk)]
        return [self.kinds[each] for each in gks if each in self.kinds]

    def place(self, ref: Ref, namespace: str) -> Ref:
        """Where a manifest's object lives: it may name no namespace, or one that does not apply."""
        kind = self.stored_as(ref.gk)
        if kind is None:
            # Counting `kind: deployment`, or a kind whose group has moved, as gone would be a lie.
            built_in = ref.group == "extensions" or not is_custom(ref.group)
            alike = [k for k in self.stored() if k.kind.lower() == ref.kind.lower()]
            moved = [k for k in alike if built_in and not is_custom(k.group)]
            kind = next((k for k in alike if k.group == ref.group or k in moved), None)
        return kind.ref(ref.namespace or namespace, ref.name) if kind else ref

    def defined_by(self, crd: Ref) -> Kind | None:
        return self._by_resource.get(crd.name)

    def dead_service(self, group: str) -> str | None:
        return next((name for name in sorted(self.dead) if name.partition(".")[2] == group), None)

    def stored(self, *, namespaced: bool | None = None) -> Iterator[Kind]:
        """Kinds whose objects can be listed and deleted."""
        for kind in self.kinds.values():
            is_own = kind.gk != EVENT and kind.gk not in _MIRRORS
            if (
                is_own
                and {"list", "delete"} <= kind.verbs
                and namespaced in (None, kind.namespaced)
            ):
                yield kind

    def named(self, text: str) -> list[Kind]:
        """The kinds that a kubectl-style name can mean. A built-in kind hides custom ones."""
        name, dot, suffix = text.lower().partition(".")
        found = [
            kind
            for kind in self.kinds.values()
            if name in (kind.plural, kind.kind.lower(), *kind.aliases)
            and (not dot or _in_group(kind, suffix))
        ]
        exact = [kind for kind in found if kind.group == suffix]
        built_in = [kind for kind in found if not is_custom(kind.group)]
        chosen = (self.stored_as(kind.gk) or kind for kind in exact or built_in or found)
        return list(dict.fromkeys(chosen))

    def argument(self, ref: Ref) -> str:
        """`KIND/NAME` as kubectl and teardown accept it."""
        kind = self.get(ref.gk)
        if kind and is_custom(ref.group):
            return f"{kind.resource}/{ref.name}"
        return f"{'crd' if ref.gk == CRD else ref.kind.lower()}/{ref.name}"


def _in_group(kind: Kind, suffix: str) -> bool:
    version, _, group = suffix.partition(".")
    return f"{kind.group}.".startswith(f"{suffix}.") or (
        version in kind.versions and group == kind.group
    )
