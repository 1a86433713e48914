"""OLM v1, played by a stand-in."""

from sandbox.objects import is_terminating
from tests.stand_ins.olm_v1 import OlmV1
from tests.support.plans import plan

RUN = ("--yes", "--timeout=80s", "--settle=0.5s")


def test_an_extension_goes_after_its_instances_across_a_kill(cluster, cli):
    olm, home = OlmV1(cluster).install(), cluster.namespace("op")
    extension, operand = olm.extend("shop", home, shutdown=1)
    widget = operand.widget("w", home)
    crd = f"CustomResourceDefinition/{operand.crd['metadata']['name']}"

    refused = plan(cli, "--operator", "shop", expect=3)
    assert refused.risks == {"foreign-instances": [["ClusterExtension/shop", crd, "Widget/w"]]}
    refusal = cli("plan", "deploy/shop", "-n", home, expect=3).stdout
    assert "--operator clusterextension/shop" in refusal
    assert " shop?" in cli("plan", "--operator", "shop-package", expect=0).output

    target = ("--operator", "shop", "--instances")
    operand.kill_midway(cli, *target, *RUN)
    assert not cluster.get(extension)
    cli("apply", *target, *RUN, expect=0)

    assert not cluster.existing(operand.parts, operand.crd)
    cluster.audit.assert_order(widget, extension)
    cluster.audit.assert_order(operand.pods, operand.rbac)


def test_the_recipe_removes_olm_after_its_extensions(cluster, cli):
    olm, home = OlmV1(cluster).install(), cluster.namespace("op")
    extension, operand = olm.extend("shop", home, shutdown=1)
    widget = operand.widget("w", home)
    assert "foreign-instances" in plan(cli, "--recipe", "olm-v1", expect=3).risks

    cli("apply", "--recipe", "olm-v1", "--instances", *RUN, expect=0)

    assert not cluster.existing(olm.manifest[1:], operand.parts, operand.crd)
    cluster.audit.assert_order(widget, extension, olm.deployment)
    cluster.audit.assert_order(operand.pods, operand.rbac)


def test_an_installation_survives_the_owner_rewrite_that_a_plain_orphaning_does_not(cluster, cli):
    olm, home = OlmV1(cluster, rewrites=True).install(), cluster.namespace("op")
    extension, kept = olm.extend("kept", home)
    unguarded, lost = olm.extend("lost", home)
    widget = kept.widget("w", home)
    # The rewrite needs a terminating extension, so each is held until that has had its chance.
    for held in (extension, unguarded):
        cluster.add_finalizer(cluster.get(held), "kubernetes.io/test-hold")

    run = cli.start("apply", "--operator", "kept", "--cascade=orphan", *RUN)
    cluster.delete(unguarded, propagation="Orphan")

    def only_held():
        finalizers = (
            obj["metadata"]["finalizers"] for obj in cluster.existing(extension, unguarded)
        )
        return run.finished or all(names == ["kubernetes.io/test-hold"] for names in finalizers)

    cluster.wait_until(only_held, "the collector to orphan both", timeout=60)
    cluster.wait_until(lambda: cluster.get(lost.crd)["metadata"].get("ownerReferences"))
    crd = kept.crd["metadata"]["name"]
    cluster.wait_until(lambda: cluster.audit.entries(name=crd, code=422), "a denied rewrite")
    for held in (extension, unguarded):
        cluster.remove_finalizer(cluster.get(held), "kubernetes.io/test-hold")
    run.wait(expect=0)

    cluster.wait_gone(lost.crd, timeout=60)
    survivors = cluster.existing(kept.crd, kept.parts, widget)
    assert len(survivors) == len(kept.parts) + 2
    assert not any(is_terminating(o) or o["metadata"].get("ownerReferences") for o in survivors)
