"""What could not be listed is not taken for empty."""

from sandbox import manifests as m
from tests.support.faults import relayed
from tests.support.operators import operator
from tests.support.outcomes import RUN, assert_intact, refusals
from tests.support.owners import adopt, operand
from tests.support.plans import plan
from tests.support.storage import snapshot, stored_data
from tests.support.users import blind_to, master_of


def test_an_operand_is_refused_when_listing_claims_fails(cluster, cli):
    ns = cluster.namespace()
    owner, target = operand(cluster, ns)
    stored_data(cluster, ns, owners=[owner])

    def choose(request):
        return 503 if request.path.endswith("/persistentvolumeclaims") else None

    with relayed(cluster, choose) as (failing, _):
        assert "unseen" in refusals(cluster, cli, *target, kubeconfig=failing)


def test_an_operand_is_refused_when_listing_claims_is_forbidden(cluster, cli):
    ns = cluster.namespace()
    owner, target = operand(cluster, ns)
    stored_data(cluster, ns, owners=[owner])
    user = blind_to(cluster, "persistentvolumeclaims")

    risks = refusals(cluster, cli, *target, user=user, kubeconfig=cluster.kubeconfig(user))

    assert "unseen" in risks


def test_a_claim_behind_an_owner_that_cannot_be_listed_is_not_lost(cluster, cli):
    ns, hidden = cluster.namespace(), m.crd(f"hidden.{cluster.group}", "Shard")
    owner, target = operand(cluster, ns)
    _, shard = cluster.apply([hidden, m.obj(hidden, "shard", ns, owners=[owner])])
    stored_data(cluster, ns, owners=[shard])
    user = blind_to(cluster, hidden["spec"]["group"])

    risks = refusals(cluster, cli, *target, user=user, kubeconfig=cluster.kubeconfig(user))

    assert risks & {"unseen", "volume-data"}


def test_the_claim_of_a_config_map_survives_a_user_who_may_not_list_claims(cluster, cli):
    ns = cluster.namespace()
    claim, volume = stored_data(cluster, ns, owners=[cluster.apply(m.config_map("root", ns))])
    blind = cluster.kubeconfig(blind_to(cluster, "persistentvolumeclaims"))

    result = cli("apply", "cm/root", "-n", ns, *RUN, kubeconfig=blind)

    assert result.code in (0, 3)
    assert_intact(cluster, claim, volume)


def test_a_user_of_one_namespace_is_told_that_not_everything_was_checked(cluster, cli):
    home, away = cluster.namespace("home"), cluster.namespace("away")
    crd = m.crd(cluster.group, "Valve")
    parts, workload = operator(home, [m.rule(cluster.group, "valves")])
    cluster.apply([crd, parts, m.obj(crd, "v", away, finalizers=[f"{cluster.group}/close"])])
    cluster.wait_ready(workload)
    limited = cluster.kubeconfig(master_of(cluster, home), namespace=home)

    planned = plan(cli, "deploy/operator", kubeconfig=limited, expect=None)

    assert planned.risks or planned.document["notes"]


def assert_refused_as_unseen(cluster, cli, hidden, *target):
    kubeconfig = cluster.kubeconfig(blind_to(cluster, hidden))
    user = cluster.name("blind")
    assert "unseen" in refusals(cluster, cli, *target, user=user, kubeconfig=kubeconfig)


def test_a_custom_resource_may_own_a_snapshot_that_cannot_be_listed(cluster, cli):
    ns = cluster.namespace()
    owner, target = operand(cluster, ns)
    adopt(cluster, owner, snapshot(cluster, ns, "nightly", "Delete")[0])
    assert_refused_as_unseen(cluster, cli, "snapshot.storage.k8s.io", *target)


def test_a_cluster_scoped_resource_may_own_a_namespace_that_cannot_be_listed(cluster, cli):
    crd = m.crd(cluster.group, "Tenant", namespaced=False)
    _, tenant = cluster.apply([crd, m.obj(crd, "shop")])
    cluster.namespace(owners=[tenant])
    assert_refused_as_unseen(cluster, cli, "namespaces", f"tenants.{cluster.group}/shop")


def test_a_deployment_may_own_a_claim_through_a_kind_that_cannot_be_listed(cluster, cli):
    ns, crd = cluster.namespace(), m.crd(f"hidden.{cluster.group}", "Shard")
    web = cluster.apply(m.deployment("web", ns))
    _, shard = cluster.apply([crd, m.obj(crd, "shard", ns, owners=[web])])
    stored_data(cluster, ns, owners=[shard])
    assert_refused_as_unseen(cluster, cli, crd["spec"]["group"], "deploy/web", "-n", ns)


def test_an_editor_removes_an_app_beside_a_claim_whose_owner_is_out_of_sight(cluster, cli):
    ns, crd = cluster.namespace(), m.crd(f"monitoring.{cluster.group}", "Monitor")
    stored_data(cluster, ns, owners=[operand(cluster, ns)[0]])
    role = m.role("monitors", [m.rule(crd["spec"]["group"], "*", "*")], ns)
    bindings = [m.binding("monitors", role, "editor", ns), m.binding("edit", "edit", "editor", ns)]
    app = [m.deployment("web", ns), m.obj(crd, "web", ns)]
    cluster.apply([crd, role, *bindings, *app])

    found = plan(cli, "-f", cluster.manifest(app), kubeconfig=cluster.kubeconfig("editor"))
    assert not found.risks
