"""A run ends once nothing can change, and says what would help."""

import pytest

from sandbox import manifests as m
from sandbox.objects import finalizers_of, is_terminating
from tests.support.deadlocks import deadlock_in_foreground
from tests.support.diagnoses import SOON, Diagnosis, follow, gives_up, why
from tests.support.plans import plan
from tests.support.storage import stored_data
from tests.support.users import master_of

BALANCER = "service.kubernetes.io/load-balancer-cleanup"


def balanced_service(ns, finalizer):
    service = m.service("web", ns, finalizers=[finalizer])
    service["spec"]["type"] = "LoadBalancer"
    return service


def mutual_owners(cluster, ns):
    pair = cluster.apply([m.config_map(name, ns) for name in ("a", "b")])
    deadlock_in_foreground(cluster, *pair)
    return pair


def test_a_finalizer_with_no_controller_is_foreseen_and_ends_the_run(cluster, cli):
    ns, crd = cluster.namespace(), m.crd(cluster.group, "Valve")
    _, valve = cluster.apply([crd, m.obj(crd, "v", ns, finalizers=[f"{cluster.group}/close"])])
    target = (f"valves.{cluster.group}/v", "-n", ns)
    assert any("--strip-finalizers" in note for note in plan(cli, *target).document["notes"])

    cause = gives_up(cli, *target).offering("--strip-finalizers")

    assert finalizers_of(cluster.get(valve)) == finalizers_of(valve)
    follow(cluster, cli, cause)
    assert not cluster.get(valve)


def test_owners_that_wait_for_each_other_are_named_with_a_fix_that_works(cluster, cli):
    ns = cluster.namespace()
    pair = mutual_owners(cluster, ns)

    cause = why(cli, "cm/a", "-n", ns).with_code("owner-cycle")

    assert len(cluster.existing(pair)) == 2
    follow(cluster, cli, cause)
    cluster.wait_gone(pair)


@pytest.mark.parametrize("names", ["cm/a cm/b", pytest.param("cm/a", marks=pytest.mark.soak)])
def test_owners_that_wait_for_each_other_are_removed(cluster, cli, names):
    ns = cluster.namespace()
    pair = mutual_owners(cluster, ns)

    cli("apply", *names.split(), "-n", ns, *SOON, expect=0)

    assert not cluster.existing(pair)


def test_a_load_balancer_finalizer_that_nothing_serves_can_be_forced(cluster, cli):
    ns = cluster.namespace()
    service = cluster.apply(balanced_service(ns, BALANCER))
    cluster.delete(service)

    cause = why(cli, "svc/web", "-n", ns).offering("--force-finalizer")

    assert cause["warning"], "It must say what leaks"
    follow(cluster, cli, cause)
    assert not cluster.get(service)


@pytest.mark.soak
def test_a_run_that_a_load_balancer_finalizer_holds_offers_to_force_it(cluster, cli):
    ns = cluster.namespace()
    service = cluster.apply(balanced_service(ns, BALANCER))
    flags = ("--strip-finalizers", "--stale-after=0.5s", "--timeout=5s", "--yes", "-o", "json")

    result = cli("apply", "svc/web", "-n", ns, *flags, expect=1)

    assert Diagnosis(result).offering("--force-finalizer")["warning"]
    assert finalizers_of(cluster.get(service)) == [BALANCER]


@pytest.mark.soak
@pytest.mark.parametrize(
    ("kinds", "finalizer"),
    [
        ({"networking.gke.io": "ServiceNetworkEndpointGroup"}, "gke.networking.io/l4-netlb-v2"),
        ({"networking.gke.io": "ManagedCertificate"}, "networking.gke.io/ingress-finalizer-V2"),
        (
            {"vpcresources.k8s.aws": "CNINode", "eks.amazonaws.com": "TargetGroupBinding"},
            "service.eks.amazonaws.com/resources",
        ),
    ],
    ids=["gke-service", "gke-ingress", "eks-service"],
)
def test_the_finalizer_of_a_platforms_unseen_controller_is_not_stripped(
    cluster, cli, kinds, finalizer
):
    ns = cluster.namespace()
    held = balanced_service(ns, finalizer)
    if "ingress" in finalizer:
        spec = {"defaultBackend": {"service": {"name": "web", "port": {"number": 80}}}}
        held = m.obj("Ingress", "web", ns, spec=spec, finalizers=[finalizer])
    cluster.apply([[m.crd(*kind) for kind in kinds.items()], held])
    flags = ("--strip-finalizers", "--stale-after=0.5s", "--timeout=5s", "--yes", "-o", "json")

    result = cli("apply", f"{held['kind']}/web", "-n", ns, *flags, expect=1)

    live = cluster.get(held)
    assert is_terminating(live) and finalizers_of(live) == [finalizer]
    assert "controller-absent" not in Diagnosis(result).codes


def test_a_bare_why_looks_in_the_only_namespace_of_its_user(cluster, cli):
    ns = cluster.namespace()
    held = cluster.apply(m.config_map("held", ns, finalizers=[f"{cluster.group}/hold"]))
    cluster.delete(held)
    limited = cluster.kubeconfig(master_of(cluster, ns), namespace=ns)

    diagnosis = why(cli, kubeconfig=limited)

    assert diagnosis.names(held)
    assert "unseen" not in diagnosis.codes


def test_a_volume_with_no_provisioner_ends_the_run(cluster, cli):
    ns = cluster.namespace()
    stored_data(cluster, ns)

    diagnosis = gives_up(cli, "pvc/data", "-n", ns, "--allow", "volume-data")

    assert diagnosis.with_code("no-provisioner")["fix"]
