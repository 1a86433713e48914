"""Aggregated APIs, on which a UID may be missing, shared or doubled, and a selector ignored."""

import time

import pytest

from sandbox import manifests as m
from sandbox import ref
from sandbox.aggregated import AggregatedApi
from sandbox.aggregated_kinds import InMemory
from tests.stand_ins.calico import POLICY, POLICY_CRD, calico
from tests.stand_ins.openshift import TEMPLATE, image_stream, openshift, project_admin
from tests.support.faults import relayed
from tests.support.outcomes import RUN, assert_intact, refusals
from tests.support.plans import plan
from tests.support.storage import stored_data

WEB = {"app": "web"}


def serving(cluster, kind):
    return AggregatedApi(cluster.sandbox, cluster.namespace("api"), [kind])


@pytest.fixture
def on_openshift(cluster):
    with openshift(cluster.sandbox, cluster.namespace("api")):
        yield


def test_a_selector_that_the_server_ignores_takes_only_its_matches(cluster, cli):
    ns, scans = cluster.namespace(), InMemory(f"{cluster.group}/v1/Scan", selectors=False)
    match = m.obj(scans.name, "match", ns, labels={"app": cluster.name("web")})
    others = [m.obj(scans.name, "other", ns, labels={"app": "db"}), m.obj(scans.name, "bare", ns)]

    with serving(cluster, scans):
        cluster.apply([match, others])
        cli("apply", "-l", f"app={cluster.name('web')}", "-A", *RUN, expect=0)

        assert_intact(cluster, others)
        assert not cluster.get(match)


def test_a_namespace_that_holds_an_object_with_no_uid_is_awaited(cluster, cli):
    ns, reports = cluster.namespace(), InMemory(f"{cluster.group}/v1/Report", uids=False)

    with serving(cluster, reports):
        cluster.apply([m.obj(reports.name, name, ns) for name in ("a", "b")])
        cli("apply", f"ns/{ns}", *RUN, expect=0)

        assert not cluster.get(m.namespace(ns))
        assert reports.objects == {}


def test_a_kind_with_no_delete_verb_is_refused_before_any_write(cluster, cli):
    ns = cluster.namespace()
    records = InMemory(f"{cluster.group}/v1/Record", verbs=["get", "list", "watch"])
    records.put(m.obj(records.name, "r", ns))
    cluster.apply(m.config_map("c", ns))

    with serving(cluster, records):
        assert refusals(cluster, cli, "cm/c", f"records.{cluster.group}/r", "-n", ns)


@pytest.mark.parametrize("group", ["projectcalico.org", "crd.projectcalico.org"])
def test_keeping_one_face_of_a_policy_keeps_the_policy(cluster, cli, group):
    ns = cluster.namespace()
    kept, other = (m.obj(POLICY, name, ns, labels=WEB) for name in ("kept", "other"))

    with calico(cluster.sandbox, cluster.namespace("api")):
        cluster.apply([kept, other])
        keep = ("--keep", f"networkpolicies.{group}/kept")
        cli("apply", "-l", "app=web", "-n", ns, *keep, *RUN, expect=0)

    assert_intact(cluster, ref(POLICY_CRD, "kept", ns))
    assert not cluster.get(ref(POLICY_CRD, "other", ns))


def test_a_projects_admin_gets_the_review_of_its_namespace(cluster, cli, on_openshift):
    ns, user = cluster.namespace(), cluster.name("owner")
    cluster.apply([project_admin(user, ns), m.secret("key", ns)])
    stored_data(cluster, ns)

    planned = plan(cli, f"project/{ns}", kubeconfig=cluster.kubeconfig(user), expect=3)

    assert set(planned.risks) == {"volume-data"}
    assert {"Secret/key", "PersistentVolumeClaim/data"} <= planned.removes


def test_a_projects_admin_removes_it_with_no_right_to_delete_namespaces(cluster, cli, on_openshift):
    ns, user = cluster.namespace(), cluster.name("owner")
    cluster.apply([project_admin(user, ns), m.secret("key", ns)])

    cli("apply", f"project/{ns}", *RUN, kubeconfig=cluster.kubeconfig(user), expect=0)

    assert [e.code for e in cluster.audit.writes(user) if e.resource == "projects"] == [200]
    cluster.wait_gone(m.namespace(ns))


def test_a_project_that_a_cluster_admin_names_is_removed(cluster, cli, on_openshift):
    ns = cluster.namespace()

    cli("apply", f"project/{ns}", *RUN, expect=0)

    assert not cluster.get(m.namespace(ns))


def test_an_image_stream_that_shares_its_uid_with_its_tags_is_removed(cluster, cli, on_openshift):
    ns = cluster.namespace()
    web, other = cluster.apply([image_stream(name, ns, ["v1", "v2"]) for name in ("web", "other")])

    def tags_first(request):
        if "imagestreams" in request.path.split("/"):
            time.sleep(0.3)

    with relayed(cluster, tags_first) as (kubeconfig, _):
        cli("apply", "imagestream/web", "-n", ns, *RUN, kubeconfig=kubeconfig, expect=0)

    assert not cluster.get(web)
    assert cluster.get(other) == other


def test_a_namespace_shows_a_kind_that_two_resources_serve(cluster, cli, on_openshift):
    ns = cluster.namespace()
    cluster.apply(m.obj(TEMPLATE, "shop", ns))

    assert "Template/shop" in plan(cli, f"ns/{ns}").removes
