"""Flux, played by a stand-in: what it deployed outlives it."""

import pytest

from sandbox import manifests as m
from tests.stand_ins.flux import Flux
from tests.support.plans import plan

RUN = ("--instances", "--yes", "--timeout=40s")


def deploy(cluster):
    flux, shop = Flux(cluster).install(), cluster.namespace("shop")
    contents = [m.config_map("site", shop), m.config_map("cache", shop)]
    flux.deploy(flux.kustomization("site", contents[:1]))
    flux.deploy(flux.helm_release("cache", contents[1:]))
    return flux, contents, ("-f", cluster.manifest(flux.manifest[1:]))


def test_what_it_deployed_stays_across_a_kill(cluster, cli):
    flux, contents, target = deploy(cluster)
    home = ("-n", flux.namespace)

    alone = plan(cli, "kustomization/site", *home, expect=3)
    assert alone.risks["managed-data"] == [["Kustomization/site", "ConfigMap/site"]]
    assert alone.chores == []
    assert "managed-data" in plan(cli, "helmrelease/cache", *home, expect=3).risks
    flux.deploy(flux.kustomization("loose", [m.config_map("loose", flux.namespace)], prune=False))
    plan(cli, "kustomization/loose", *home)
    assert "managed-data" in cli("apply", *target, *RUN, "--purge", expect=3).output

    first = cli.start("apply", *target, *RUN)
    cluster.wait_until(lambda: first.finished or cluster.audit.writes(), "the first write")
    first.kill()
    cli("apply", *target, *RUN, expect=0)

    assert not cluster.existing(flux.manifest[1:])
    assert len(cluster.existing(contents)) == 2


def test_one_crd_goes_under_a_live_controller_and_prunes_nothing(cluster, cli):
    flux, contents, _ = deploy(cluster)

    cli("apply", f"crd/{flux.kustomization_crd['metadata']['name']}", *RUN, expect=0)

    assert not cluster.get(flux.kustomization_crd)
    assert len(cluster.existing(contents)) == 2
    assert not cluster.audit.entries(user="tester", resource="deployments", is_write=True)


@pytest.mark.parametrize("route", [["--no-recipes"], ["--purge", "--allow=managed-data"]])
def test_the_generic_order_and_the_destroying_route_prune(cluster, cli, route):
    _, contents, target = deploy(cluster)

    cli("apply", *target, *RUN, *route, expect=0)

    assert not cluster.existing(contents)
