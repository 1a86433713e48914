"""What Kubernetes distributions add to a cluster: objects, field managers and controllers."""

from fnmatch import fnmatchcase

from msgspec import Struct


class Platform(Struct, frozen=True):
    name: str
    # By kind, what it puts in every namespace and puts back when deleted. Nobody else would.
    defaults: dict[str, tuple[str, ...]] = {}
    # Likewise, but names that anyone might choose. Each needs its RoleBinding as proof.
    accounts: dict[str, str] = {}
    # Annotations with which a Secret that it made names its account.
    token_marks: tuple[str, ...] = ()
    # Labels of the objects that it copies into every namespace.
    copy_marks: tuple[str, ...] = ()
    # Field managers that write to other people's objects.
    managers: tuple[str, ...] = ()
    # Patterns for the finalizers and provisioners whose controllers run outside the cluster.
    outside: tuple[str, ...] = ()


PLATFORMS = (
    Platform(
        "Kubernetes",
        defaults={"ServiceAccount": ("default",), "ConfigMap": ("kube-root-ca.crt",)},
        token_marks=("kubernetes.io/service-account.name",),
        managers=(
            "clusterrole-aggregation-controller",
            "kube-apiserver",
            "kube-controller-manager",
            "kube-scheduler",
            "kubelet",
        ),
    ),
    Platform("k3s", managers=("k3s",)),
    Platform("Network plugins", managers=("calico", "multus")),
    Platform("Istio", defaults={"ConfigMap": ("istio-ca-root-cert", "istio-ca-crl")}),
    Platform(
        "OpenShift",
        defaults={
            "ConfigMap": (
                "openshift-service-ca.crt",
                "odh-trusted-ca-bundle",
                "odh-kserve-custom-ca-bundle",
            ),
            "RoleBinding": (
                "system:deployers",
                "system:image-builders",
                "system:image-pullers",
                "openshift-pipelines-edit",
                "pipelines-scc-rolebinding",
            ),
        },
        accounts={
            "builder": "system:image-builders",
            "deployer": "system:deployers",
            "pipeline": "pipelines-scc-rolebinding",
        },
        token_marks=("openshift.io/internal-registry-auth-token.service-account",),
        copy_marks=("olm.copiedFrom",),
        managers=("openshift.io/image-registry-pull-secrets_service-account-controller",),
        outside=("openshift.io/legacy-token",),
    ),
    Platform(
        "GKE",
        defaults={"ResourceQuota": ("gke-resource-quotas",)},
        outside=(
            "*networking.gke.io*",
            "gke.networking.io/*",
            "*.csi.storage.gke.io",
            "external-attacher/*-csi-storage-gke-io",
        ),
    ),
    Platform(
        "EKS",
        outside=(
            "*eks.amazonaws.com*",
            "networking.k8s.aws/*",
            "vpcresources.k8s.aws/*",
            "external-attacher/*-eks-amazonaws-com",
        ),
    ),
    Platform(
        "AKS",
        managers=("admissionsenforcer",),
        outside=("*.csi.azure.com", "external-attacher/*-csi-azure-com"),
    ),
)

NAMESPACE_DEFAULTS = frozenset(
    (kind, name) for p in PLATFORMS for kind, names in p.defaults.items() for name in names
)
ACCOUNTS = {account: binding for p in PLATFORMS for account, binding in p.accounts.items()}
TOKEN_MARKS = tuple(mark for platform in PLATFORMS for mark in platform.token_marks)
COPY_MARKS = frozenset(mark for platform in PLATFORMS for mark in platform.copy_marks)
MANAGERS = frozenset(manager for platform in PLATFORMS for manager in platform.managers)


def run_by(name: str) -> str | None:
    """The platform whose own control plane serves a finalizer or provisioner."""
    found = (p.name for p in PLATFORMS for pattern in p.outside if fnmatchcase(name, pattern))
    return next(found, None)
