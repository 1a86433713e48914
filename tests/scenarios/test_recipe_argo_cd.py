"""Argo CD, played by a stand-in: what it deployed outlives it."""

import pytest

from sandbox import manifests as m
from tests.stand_ins.argo_cd import FINALIZER, ArgoCD
from tests.support.faults import kill_at_write
from tests.support.plans import plan

RUN = ("--instances", "--yes", "--timeout=40s")


def deploy(cluster):
    """A parent Application that heals its child, which deploys a ConfigMap."""
    argo = ArgoCD(cluster).install()
    site = m.config_map("site", cluster.namespace("shop"))
    child = argo.application("site", [site])
    argo.deploy(argo.application("all", [child]))
    return argo, argo.wait_synced(child), site


def test_what_it_deployed_stays_across_a_kill(cluster, cli):
    argo, child, site = deploy(cluster)
    target = ("--recipe", "argo-cd")

    alone = plan(cli, "application/site", "-n", argo.namespace, expect=3)
    assert alone.risks["managed-data"] == [["Application/site", "ConfigMap/site"]]
    assert alone.chores == []
    crd_alone = plan(cli, "crd/applications.argoproj.io", "--instances", expect=3)
    assert crd_alone.risks["managed-data"] == [["StatefulSet/argocd-application-controller"]]
    assert "managed-data" in cli("apply", *target, *RUN, "--purge", expect=3).output

    assert kill_at_write(cluster, cli, ("apply", *target, *RUN), 2, landed=True)
    cli("apply", *target, *RUN, expect=0)

    assert not cluster.existing(argo.manifest[1:])
    assert cluster.get(site)
    assert not cluster.audit.deletes(site)
    assert cluster.audit.finalizer_removed(child, FINALIZER).user == "tester"


@pytest.mark.parametrize("route", [["--no-recipes"], ["--purge", "--allow=managed-data"]])
def test_the_generic_order_and_the_destroying_route_cascade(cluster, cli, route):
    argo, _, site = deploy(cluster)

    cli("apply", "-f", cluster.manifest(argo.manifest[1:]), *RUN, *route, expect=0)

    assert not cluster.get(site)


def test_a_controller_that_manages_itself_is_stopped_and_a_second_one_is_a_risk(cluster, cli):
    argo, name = ArgoCD(cluster), "argocd-application-controller"
    argo.controller["spec"]["template"] = m.pod_template(name, account=name, shutdown=1)
    argo.install().deploy(argo.application("argocd", [argo.controller]))
    old = ArgoCD(cluster, cluster.name("old"))
    cluster.apply(old.manifest)
    cluster.wait_ready(argo.controller)
    only_old = ("-f", cluster.manifest(old.manifest[1:]), "--keep=crd")
    assert "managed-data" in plan(cli, *only_old, "--instances", expect=3).risks

    cli("apply", "--recipe", "argo-cd", *RUN, expect=0)


def test_a_controller_that_an_operator_runs_goes_with_its_owner(cluster, cli):
    argo, _, site = deploy(cluster)
    crd = cluster.apply(m.crd("argoproj.io", "ArgoCD"))
    instance = cluster.apply(m.obj(crd, "argocd", argo.namespace))
    owners = {"ownerReferences": [m.owner_reference(instance, controller=True)]}
    cluster.patch(argo.controller, {"metadata": owners})
    target = ("argocd/argocd", "application/all", "application/site", "-n", argo.namespace)

    cli("apply", *target, *RUN, expect=0)

    assert not cluster.audit.entries(verb="patch", resource="statefulsets", user="tester")
    assert cluster.get(site) and not cluster.get(argo.controller)
