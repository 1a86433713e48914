"""OLM v0, played by a stand-in."""

from sandbox import manifests as m
from tests.stand_ins.olm_v0 import OlmV0
from tests.support.plans import plan

RUN = ("--yes", "--timeout=60s", "--settle=0.5s")


def test_an_operator_goes_in_order_across_a_kill(cluster, cli):
    olm, home, team = OlmV0(cluster).install(), cluster.namespace("op"), cluster.namespace("team")
    base = olm.subscribe("base", home)
    shop = olm.subscribe("shop", home, required=base.owned, watched=[team], shutdown=1)
    operand = shop.operand
    widget, others = operand.widget("w", team), base.operand.widget("w", team)
    target = ("--operator", "shop", "-n", home)
    assert set(plan(cli, *target, expect=3).risks) == {"stranded"}
    cluster.audit.mark()

    operand.kill_midway(cli, *target, "--instances", *RUN)
    assert not cluster.existing(shop.subscription, shop.csv)
    cli("apply", *target, "--instances", *RUN, expect=0)

    assert not cluster.existing(shop.everything, widget)
    assert len(cluster.existing(base.everything)) == len(base.everything)
    assert cluster.get(others) and cluster.get(operand.crd)
    cluster.audit.assert_order(shop.subscription, widget, shop.csv, operand.deployment)
    cluster.audit.assert_order(operand.pods, operand.rbac)

    cli("apply", *target, "--purge", *RUN, expect=0)
    assert not cluster.get(operand.crd) and cluster.get(base.operand.crd)
    assert not cluster.get(shop.view)
    assert "Nothing matches" in cli("apply", *target, "--purge", *RUN, expect=0).output


def test_what_is_shared_kept_or_managed(cluster, cli):
    olm, home, team = OlmV0(cluster).install(), cluster.namespace("op"), cluster.namespace("team")
    base = olm.subscribe("base", home, watched=[team])
    olm.subscribe("shop", home, required=base.owned)

    for name in ("deploy/base", "clusterserviceversion/base.v1.0.0"):
        refusal = cli("plan", name, "-n", home, expect=3).stdout
        assert "--allow managed" in refusal and f"--operator {home}/base" in refusal
    assert "managed" in plan(cli, "clusterserviceversion/base.v1.0.0", "-n", team, expect=3).risks
    assert not plan(cli, f"ns/{team}").risks
    assert f"{home}/base?" in cli("plan", "--operator", "my-base", expect=3).output
    cli("plan", "--operator", "a/b/c", expect=2)

    role = base.operand.rbac[1]
    keep = ("--keep", f"clusterrole/{role['metadata']['name']}")
    result = cli("apply", "--operator", f"{home}/base.v1.0.0", "--purge", *keep, *RUN, expect=0)

    assert "also needs it" in " ".join(result.output.split())
    assert [obj["kind"] for obj in cluster.existing(base.everything)] == ["ClusterRole"]
    assert not cluster.audit.entries(user="tester", resource="endpoints", is_write=True)
    assert cluster.get(role) and cluster.get(base.operand.crd)


def test_the_recipe_removes_olm_itself(cluster, cli):
    olm, home = OlmV0(cluster, "olm").install(), cluster.namespace("op")
    shop = olm.subscribe("shop", home, watched=[olm.namespace], shutdown=2)
    server = olm.package_server()
    listed = plan(cli, "-f", cluster.manifest(olm.manifest), expect=3)
    assert "Subscription/my-shop" in {chain[-1] for chain in listed.risks["foreign-instances"]}
    cluster.audit.mark()

    cli("apply", "--recipe", "olm-v0", *RUN, expect=0)

    assert not cluster.existing(olm.manifest, shop.parts, server.parts, server.auth_reader)
    assert cluster.get(shop.operand.crd)
    assert not cluster.audit.entries(user="tester", resource="endpoints", is_write=True)
    cluster.audit.assert_order(shop.subscription, shop.csv, shop.operand.deployment)
    cluster.audit.assert_order(shop.operand.pods, shop.operand.rbac, olm.olm_operator)
    cluster.audit.assert_order(server.api_service, m.namespace("olm"))


def test_without_the_recipe_pods_lose_their_rights_while_stopping(cluster, cli):
    olm, home = OlmV0(cluster).install(), cluster.namespace("op")
    operand = olm.subscribe("shop", home).operand
    target = ("-f", cluster.manifest(olm.manifest[1:]), "--instances")

    with operand.slow_to_stop():
        cli.start("apply", *target, "--no-recipes", *RUN)
        cluster.wait_gone(operand.rbac[1:], timeout=60)

        assert cluster.existing(operand.pods)
        assert cluster.audit.gone(operand.rbac[2]).user.endswith("olm-operator-serviceaccount")
