"""Whatever a cleanup, a stopping Pod or a released volume relies on outlives it."""

import pytest

from sandbox import binaries
from sandbox import manifests as m
from sandbox.client import Client
from tests.stand_ins.local_path import PROVISIONER, LocalPath
from tests.support.charts import Release
from tests.support.deadlocks import stall_rollout
from tests.support.host_volumes import host_claim, host_volume, wait_bound
from tests.support.operators import MANAGE, operator

RUN = ("--yes", "--timeout=20s")


def test_an_instance_goes_before_a_controller_whose_rollout_has_stalled(cluster, cli):
    ns, crd, finalizer = cluster.namespace(), m.crd(cluster.group, "Valve"), "example.net/close"
    parts, workload = operator(ns, [m.rule(cluster.group, "valves")])
    valve, successor = m.obj(crd, "v", ns), m.service_account("successor", ns)
    cluster.apply([crd, parts, successor, valve])
    cluster.controller(workload, "manager").finalize(crd, finalizer, delay=0.5).start()
    cluster.wait_finalizer(valve, finalizer)
    (serving,) = cluster.wait_ready(workload)
    stall_rollout(cluster, workload, "successor")

    cli("apply", "-f", cluster.manifest(parts, successor, valve), *RUN, expect=0)

    cluster.audit.assert_order(valve, workload)
    cluster.audit.assert_order(serving, parts[:3])


def test_the_role_that_an_outside_controller_cleans_up_with_outlives_the_cleanup(cluster, cli):
    home, ns = cluster.namespace("controller"), cluster.namespace("runners")
    crd, finalizer = m.crd(cluster.group, "RunnerSet"), f"{cluster.group}/finalizer"
    parts, workload = operator(home, [m.rule(cluster.group, "runnersets")])
    role = m.role("manager", [m.rule("", "secrets pods", MANAGE)], ns)
    rights = [role, m.binding("manager", role, parts[0], ns)]
    runners, registration = m.obj(crd, "ci", ns), m.secret("registration", ns)
    cluster.apply([crd, parts, registration])
    release = Release(cluster, "ci", ns).install([*rights, runners])
    cluster.controller(workload).finalize(
        crd, finalizer, delay=0.5, on_cleanup=lambda process, _: process.delete(registration)
    ).start()
    cluster.wait_finalizer(runners, finalizer)

    cli("apply", *release.target, *RUN, expect=0)

    cluster.audit.assert_order(registration, rights)
    cluster.audit.assert_order(runners, rights)


@pytest.mark.soak
@pytest.mark.parametrize("cluster_wide", [False, True])
def test_an_account_that_an_instance_names_keeps_its_rights_for_the_cleanup(
    cluster, cli, cluster_wide
):
    home, ns = cluster.namespace("controller"), cluster.namespace("tenant")
    crd, finalizer = m.crd(cluster.group, "Bundle"), f"{cluster.group}/prune"
    parts, workload = operator(home, [m.rule(cluster.group, "bundles")])
    rights = m.rbac("pruner", ns, [m.rule("", "configmaps", MANAGE)], cluster_wide=cluster_wide)
    bundle = m.obj(crd, "app", ns, spec={"serviceAccountName": "pruner"})
    deployed = m.config_map("deployed", ns)
    cluster.apply([crd, parts, rights, bundle, deployed])
    pruner = Client(cluster.api.acting_as(cluster.token(rights[0]), "operator"))
    cluster.controller(workload).finalize(
        crd, finalizer, delay=0.5, on_cleanup=lambda *_: pruner.delete(deployed)
    ).start()
    cluster.wait_finalizer(bundle, finalizer)

    cli("apply", "-f", cluster.manifest(rights, bundle), *RUN, expect=0)

    cluster.audit.assert_order(bundle, rights)


@pytest.mark.soak
@pytest.mark.parametrize("kind", ["NetworkPolicy", "Service", "ResourceClaim"])
def test_a_stopping_pod_keeps_what_it_relies_on(cluster, cli, kind):
    ns, spec = cluster.namespace(), {}
    if kind == "NetworkPolicy":
        allowed = {"podSelector": {"matchLabels": {"app": "web"}}, "egress": [{}]}
        needed = m.obj(kind, "web", ns, spec=allowed | {"policyTypes": ["Egress"]})
    elif kind == "Service":
        needed = m.service("web", ns)
    elif binaries.kube_minor() < 34:
        pytest.skip("ResourceClaims are served from Kubernetes 1.34")
    else:
        devices = {"requests": [{"name": "gpu", "exactly": {"deviceClassName": "gpu"}}]}
        needed = m.obj(f"resource.k8s.io/v1/{kind}", "gpu", ns, spec={"devices": devices})
        spec = {"resourceClaims": [{"name": "gpu", "resourceClaimName": "gpu"}]}
    workload = m.deployment("web", ns, shutdown=1, spec=spec)
    cluster.apply([needed, workload])
    pods = cluster.wait_ready(workload)

    cli("apply", "-f", cluster.manifest(needed, workload), *RUN, expect=0)

    cluster.audit.assert_order(pods, needed)


def test_a_provisioner_that_is_not_csi_outlives_its_volumes(cluster, cli):
    ns, storage_class = cluster.namespace(), cluster.name("local")
    product, claim = LocalPath(ns, storage_class), host_claim("data", ns, storage_class)
    release = Release(cluster, "app", ns).install([*product.parts, claim])
    volume = host_volume(cluster.name("data"), cluster.get(claim), "Delete", PROVISIONER)
    cluster.apply(volume)
    wait_bound(cluster, claim)
    controller = cluster.controller(product.deployment)
    controller.watch("PersistentVolume", product.reclaim).start()
    cluster.wait_ready(product.deployment)

    cli("apply", *release.target, "--allow", "volume-data", *RUN, expect=0)

    cluster.audit.assert_order(claim, volume, product.parts)
    assert cluster.audit.delete_requested(volume).user == controller.user


@pytest.mark.parametrize("address", ["db:5432", pytest.param("db.{}.svc", marks=pytest.mark.soak)])
def test_a_database_outlives_the_pods_that_call_it(cluster, cli, address):
    ns = cluster.namespace()
    web, database = m.deployment("web", ns, shutdown=1), m.deployment("db", ns)
    (container,) = web["spec"]["template"]["spec"]["containers"]
    container["env"] = [{"name": "DATABASE", "value": address.format(ns)}]
    app = [database, m.service("db", ns), web]
    cluster.apply(app)
    pods = cluster.wait_ready(web)

    cli("apply", "-f", cluster.manifest(app), *RUN, expect=0)

    cluster.audit.assert_order(pods, database)


def test_the_rights_to_clean_up_an_account_outlive_that_account(cluster, cli):
    home, ns, finalizer = cluster.namespace("home"), cluster.namespace(), f"{cluster.group}/iam"
    parts, workload = operator(home, [m.rule("", "serviceaccounts", "get list watch")])
    role = m.role("manager", [m.rule("", "serviceaccounts")], ns)
    rights = [role, m.binding("manager", role, parts[0], ns)]
    account = m.service_account("app", ns, finalizers=[finalizer])
    cluster.apply([parts, rights, account])

    def clean_up(process, live):
        if live["metadata"].get("deletionTimestamp"):
            process.sleep(0.5)
            process.remove_finalizer(live, finalizer)

    cluster.controller(workload).watch("ServiceAccount", clean_up, namespace=ns).start()

    cli("apply", "-f", cluster.manifest(rights, account), *RUN, expect=0)

    cluster.audit.assert_order(account, rights)
