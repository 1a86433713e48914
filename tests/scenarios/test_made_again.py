"""What the cluster would put back."""

from contextlib import suppress

import pytest

from sandbox import ApiError, binaries
from sandbox import manifests as m
from tests.support.operators import MANAGE, operator
from tests.support.outcomes import RUN
from tests.support.plans import plan


def test_aggregated_roles_go_before_their_members(cluster, cli):
    aggregates, members = [], []
    for part in ("admission", "background", "cleanup", "reports"):
        label = {f"{cluster.group}/aggregate-to-{part}": "true"}
        rule = {"clusterRoleSelectors": [{"matchLabels": label}]}
        aggregates.append(m.obj("ClusterRole", cluster.name(part), aggregationRule=rule))
        members.append(m.role(cluster.name(f"{part}:core"), [m.rule("", "pods")], labels=label))
    cluster.apply([aggregates, members])
    cluster.wait_until(lambda: all(role.get("rules") for role in cluster.existing(aggregates)))

    cli("apply", "-f", cluster.manifest(aggregates, members), *RUN, expect=0)

    for aggregate, member in zip(aggregates, members, strict=True):
        cluster.audit.assert_order(aggregate, member)
    assert cluster.existing(aggregates, members) == []


def test_what_the_addon_manager_applies_is_managed(cluster, cli):
    addons = [
        m.config_map(cluster.name(mode.lower()), "kube-system", labels=labels)
        for mode in ("Reconcile", "EnsureExists")
        for labels in [{"addonmanager.kubernetes.io/mode": mode}]
    ]
    cluster.apply(addons)

    planned = plan(cli, "-f", cluster.manifest(addons), expect=3)

    managed = {chain[-1] for chain in planned.risks["managed"]}
    assert managed == {f"ConfigMap/{addon['metadata']['name']}" for addon in addons}


@pytest.mark.parametrize(
    ("name", "since"),
    [
        ("flowschema/global-default", 30),
        ("priorityclass/system-node-critical", 30),
        ("servicecidr/kubernetes", 33),
        ("cm/extension-apiserver-authentication", 30),
    ],
)
def test_what_the_api_server_maintains_is_protected(sandbox, cli, name, since):
    if binaries.kube_minor() < since:
        pytest.skip(f"It came with Kubernetes 1.{since}")

    assert "protected" in plan(cli, name, "-n", "kube-system", expect=3).risks


def test_an_account_that_an_outside_controller_puts_back_goes_with_its_namespace(cluster, cli):
    home, ns = cluster.namespace("home"), cluster.namespace()
    parts, workload = operator(home, [m.rule("", "serviceaccounts", MANAGE)], "injector")
    account = m.service_account("injected", ns)

    def put_back(process):
        with suppress(ApiError):
            process.create(account)

    cluster.apply(parts, manager="kubectl")
    cluster.controller(workload).every(0.02, put_back).start()
    cluster.wait_until(lambda: cluster.get(account))

    cli("apply", f"ns/{ns}", *RUN, expect=0)
    assert not cluster.get(m.namespace(ns))
