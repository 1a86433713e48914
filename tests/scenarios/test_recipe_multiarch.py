"""A Pod that the Multiarch Tuning Operator gated is never scheduled once its controllers go."""

from sandbox.objects import is_terminating
from tests.stand_ins.multiarch import Multiarch, is_gated
from tests.support.plans import plan
from tests.support.recipes import flowing, scale_to_nothing

STRIP = ("--strip-finalizers", "--stale-after", "0.5s")


def uninstall(cluster, product):
    return "apply", "-f", cluster.manifest(product.manifest), "--instances", "--yes"


def test_controllers_stay_until_no_pod_is_gated_even_across_a_kill(cluster, cli):
    product = Multiarch(cluster)
    pod = product.add_gated_pod()
    assert plan(cli, "clusterpodplacementconfig/cluster", expect=3).risks == {
        "recipe": [["PodPlacementConfig/local"]]
    }

    running = cli.start(*uninstall(cluster, product))
    cluster.wait_until(lambda: is_terminating(cluster.get(product.operand)), timeout=60)
    running.kill()
    running = cli.start(*uninstall(cluster, product))
    running.wait_for_output("multiarch-tuning-operator (preserving route)")
    assert len(cluster.existing(product.operator, product.ungater)) == 2
    product.inspected.set()
    running.wait(0)

    assert not is_gated(cluster.get(pod))
    assert not cluster.existing(product.manifest, product.ungater, product.gater)
    cluster.audit.assert_order(product.config, product.operand, product.operator)


def test_without_its_operator_the_gating_stops_and_the_gates_still_come_off(cluster, cli):
    product = Multiarch(cluster)
    pod = product.add_gated_pod()
    scale_to_nothing(cluster, product.operator)

    running = cli.start(*uninstall(cluster, product), *STRIP)
    running.wait_for_output("waiting still to go")
    assert not cluster.pods(product.gater)
    assert not cluster.audit.deletes(product.operand)
    product.inspected.set()
    running.wait(0)

    assert not is_gated(cluster.get(pod))
    assert not cluster.existing(product.manifest, product.ungater)


def test_without_its_operator_the_generic_order_leaves_a_pod_gated(cluster, cli):
    product = Multiarch(cluster)
    pod = product.add_gated_pod()
    scale_to_nothing(cluster, product.operator)

    cli(*uninstall(cluster, product), *STRIP, "--no-recipes", expect=0)

    assert is_gated(cluster.get(pod))
    assert not cluster.get(product.ungater)


def test_a_dead_ungater_is_explained_before_any_write(cluster, cli):
    product = Multiarch(cluster)
    product.add_gated_pod()
    scale_to_nothing(cluster, product.ungater)

    refusal = flowing(cli(*uninstall(cluster, product), *STRIP, expect=3))

    assert f"pod-placement-controller for Pod {product.team}/waiting, and it is not" in refusal
    assert not cluster.audit.writes()
