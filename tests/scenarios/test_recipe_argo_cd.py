"""Argo CD, played by a stand-in: what it deployed outlives it."""

import pytest

from sandbox import manifests as m
from tests.stand_ins.argo_cd import FINALIZER, ArgoCD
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

    first = cli.start("apply", *target, *RUN)
    cluster.wait_until(lambda: first.finished or cluster.audit.writes(), "the first write")
    first.kill()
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
