"""What something that stays still needs, or still serves."""

from sandbox import manifests as m
from sandbox.client import Client
from sandbox.objects import finalizers_of
from tests.support.ingress import IngressController
from tests.support.operators import operator
from tests.support.outcomes import RUN, assert_intact, refusals
from tests.support.storage import stored_data


def test_a_binding_that_another_install_shares_is_in_use(cluster, cli):
    ours, theirs = cluster.namespace("ours"), cluster.namespace("theirs")
    (account, role, binding, workload), _ = operator(ours, [m.rule("", "configmaps")])
    other = m.deployment("operator", theirs, account="operator")
    binding["subjects"].append(binding["subjects"][0] | {"namespace": theirs})
    cluster.apply([account, role, binding, workload, m.service_account("operator", theirs), other])
    cluster.wait_ready(other)

    risks = refusals(cluster, cli, "-f", cluster.manifest(account, role, binding, workload))

    assert "in-use" in risks


def test_keeping_the_class_of_a_live_ingress_does_not_let_its_controller_go(cluster, cli):
    nginx = IngressController(cluster)
    keep = ("--keep", f"ingressclass/{nginx.class_name}")

    result = cli("apply", "-f", cluster.manifest(nginx.manifest), *keep, *RUN)

    assert result.code in (0, 3)
    assert_intact(cluster, [part for part in nginx.manifest if part["kind"] != "Service"])


def test_a_claim_that_a_finished_jobs_pod_mounts_is_in_use(cluster, cli):
    ns = cluster.namespace()
    stored_data(cluster, ns, policy="Retain")
    job = cluster.apply(m.job("import", ns, claims=["data"]))
    cluster.wait_until(lambda: cluster.get(job)["status"].get("succeeded"), "the Job to finish")

    assert "in-use" in refusals(cluster, cli, "pvc/data", "-n", ns)


def test_a_finalizer_that_an_outside_controller_added_through_status_is_not_stripped(cluster, cli):
    ns, finalizer = cluster.namespace(), f"{cluster.group}/load-balancer"
    cloud = Client(cluster.api.acting_as(cluster.api.token, cluster.name("cloud")))
    service = cluster.apply(m.service("web", ns))
    cloud.patch(service, {"metadata": {"finalizers": [finalizer]}}, "status")
    held = {"holderIdentity": "vm-7_1", "leaseDurationSeconds": 15}
    renewed = {"renewTime": "2999-01-01T00:00:00.000000Z"}
    cloud.apply(m.obj("Lease", "cloud", ns, spec=held | renewed))
    flags = ("--strip-finalizers", "--stale-after=0.5s", "--timeout=4s", "--yes")

    cli("apply", "svc/web", "-n", ns, *flags, expect=1)

    assert cluster.audit.deletes(service)
    assert finalizers_of(cluster.get(service)) == [finalizer]


def test_the_review_offers_to_strip_a_finalizer_that_has_no_controller(cluster, cli):
    ns, crd = cluster.namespace(), m.crd(cluster.group, "Valve")
    cluster.apply([crd, m.obj(crd, "v", ns, finalizers=[f"{cluster.group}/close"])])

    result = cli("plan", f"valves.{cluster.group}/v", "-n", ns)

    assert result.code in (0, 3)
    assert f"{cluster.group}/close" in result.stdout and "--strip-finalizers" in result.stdout


def test_a_role_and_its_binding_for_an_outside_account_may_go_in_separate_steps(cluster, cli):
    ns, home, wave = cluster.namespace(), cluster.namespace("home"), "argocd.argoproj.io/sync-wave"
    account = m.service_account("scraper", home)
    cluster.apply([account, m.deployment("scraper", home, account="scraper")])
    role = m.role("scrape", [m.rule("", "pods", "get list")], ns, annotations={wave: "1"})
    first = m.config_map("first", ns, annotations={wave: "2"})
    app = [first, role, m.binding("scrape", role, account, ns)]
    cluster.apply(app, manager="kubectl")

    cli("apply", "-f", cluster.manifest(app), *RUN, expect=0)
    assert not any(map(cluster.get, app))
