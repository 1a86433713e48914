"""config-policy-controller prunes what a deleted policy enforces, unless it is being removed."""

from sandbox import manifests as m
from sandbox.objects import finalizers_of
from tests.stand_ins.config_policy import CRD, FINALIZER, GROUP, ConfigPolicyController
from tests.support.plans import plan
from tests.support.recipes import flowing, kill_after_each_write, scale_to_nothing

CONSENT = ("--allow", "foreign-instances")


def test_nothing_is_pruned_however_often_the_run_is_killed(cluster, cli):
    product = ConfigPolicyController(cluster, "addon")
    policies, enforced = zip(
        product.add_policy("all"), product.add_policy("created", "DeleteIfCreated"), strict=True
    )
    file = cluster.manifest(CRD, product.manifest)

    kill_after_each_write(cli, cluster, "apply", "-f", file, *CONSENT, "--yes", kills=3)

    assert len(cluster.existing(enforced)) == 2
    assert not cluster.existing(CRD, product.manifest, policies)


def test_the_generic_order_prunes(cluster, cli):
    product = ConfigPolicyController(cluster, "addon")
    _, enforced = product.add_policy("all")
    file = cluster.manifest(CRD, product.manifest)

    cli("apply", "-f", file, *CONSENT, "--no-recipes", "--yes", expect=0)

    assert not cluster.get(enforced)


def test_a_shared_crd_stays_and_only_this_controllers_policies_are_woken(cluster, cli):
    leaving, staying = (ConfigPolicyController(cluster, name) for name in ("one", "two"))
    idle, idle_map = leaving.add_policy("idle")
    named, named_map = staying.add_policy("named")
    other, other_map = staying.add_policy("other")

    cli("apply", "-f", cluster.manifest(leaving.manifest, named), "--yes", expect=0)

    assert not cluster.existing(leaving.manifest, named)
    assert len(cluster.existing(idle_map, named_map, other_map)) == 3
    assert not finalizers_of(cluster.get(idle))
    assert cluster.audit.finalizer_removed(idle, FINALIZER).user != "tester"
    assert finalizers_of(cluster.get(other)) == [FINALIZER]
    touched = {(entry.namespace, entry.name) for entry in cluster.audit.writes()}
    assert not touched & {(staying.watched, "other"), (staying.home, "config-policy-controller")}


def test_pruning_takes_consent_and_leaves_the_controller_alone(cluster, cli):
    product = ConfigPolicyController(cluster, "addon")
    _, first = product.add_policy("first")
    _, second = product.add_policy("second")
    _, third = product.add_policy("plain", "None")
    scope = ("-n", product.watched)
    assert not plan(cli, "configurationpolicy/plain", *scope).risks
    held = plan(cli, f"ns/{product.watched}", expect=3).risks["managed-data"]
    assert {chain[-1] for chain in held} == {"ConfigMap/first", "ConfigMap/second"}

    # Someone who may not look for the controller is neither told that it is dead, nor spared.
    rules = [m.rule(GROUP, "*", "*"), m.rule("", "persistentvolumeclaims", "list")]
    rights = m.role("author", rules, product.watched)
    cluster.apply([rights, m.binding("author", rights, "author", product.watched)])
    one = ("apply", "configurationpolicy/first", *scope, "--as", "author", "--yes")
    assert f"destroys ConfigMap {product.home}/first" in flowing(cli(*one, expect=3))
    cli(*one, "--allow", "managed-data", expect=0)
    assert [entry.name for entry in cluster.audit.writes("author")] == ["first"]
    assert not cluster.get(first)

    purge = ("apply", "-f", cluster.manifest(CRD, product.manifest), *CONSENT, "--purge", "--yes")
    cli(*purge, expect=3)
    cli(*purge, "--allow", "managed-data", expect=0)
    assert not cluster.existing(second, CRD, product.manifest)
    assert cluster.get(third)


def test_a_dead_controller_is_explained_and_its_finalizers_are_not_forgotten(cluster, cli):
    product = ConfigPolicyController(cluster, "addon")
    policy, enforced = product.add_policy("all")
    scale_to_nothing(cluster, product.deployment)
    command = ("apply", "-f", cluster.manifest(product.manifest), "--yes")

    assert "and it is not running" in flowing(cli(*command, expect=3))
    assert not cluster.audit.writes()

    cli(*command, "--strip-finalizers", "--allow", "stranded", expect=0)
    assert not finalizers_of(cluster.get(policy))
    assert cluster.get(enforced)
