"""A target that is sought in the wrong namespace or cluster, or misread from its chart."""

import pytest

from sandbox import manifests as m
from tests.support.charts import Release
from tests.support.outcomes import RUN, assert_intact, refusals
from tests.support.owners import KEEP


def install(cluster, ns):
    name = cluster.name("web")
    return Release(cluster, name, ns).install([m.obj("ConfigMap", name)])


@pytest.mark.parametrize("variable", ["HELM_NAMESPACE", "HELM_KUBECONTEXT"])
def test_a_release_is_refused_when_helm_would_look_elsewhere(cluster, cli, variable):
    release, staging = install(cluster, "default"), cluster.name("staging")

    refusals(cluster, cli, "--release", release.name, env={variable: staging})

    assert_intact(cluster, release.record())


def test_helms_variables_do_not_matter_once_they_agree_or_are_overridden(cluster, cli):
    name = install(cluster, "default").name
    agreeing = {"HELM_NAMESPACE": "default", "HELM_KUBECONTEXT": "sandbox"}
    elsewhere = dict.fromkeys(agreeing, "staging")

    for args, env in (
        ((name,), agreeing),
        ((name, "-n", "default", "--context", "sandbox"), elsewhere),
        ((f"default/{name}", "--context", "sandbox"), elsewhere),
    ):
        cli("plan", "--exit-code", "--release", *args, env=env, expect=4)


@pytest.mark.parametrize("target", ["manifest", "release"])
def test_a_forgotten_namespace_is_refused_unless_something_chose_one(cluster, cli, target):
    release = install(cluster, cluster.namespace())
    args = ("-f", "-") if target == "manifest" else ("--release", release.name)
    rendered = m.dump(m.obj("ConfigMap", release.name))
    chosen = cluster.kubeconfig(namespace="default")

    refusals(cluster, cli, *args, stdin=rendered)
    cli("apply", *args, "-n", "default", *RUN, stdin=rendered, expect=0)
    cli("apply", *args, *RUN, stdin=rendered, kubeconfig=chosen, expect=0)

    assert cluster.audit.writes() == []


def test_a_manifest_that_names_an_impossible_namespace_is_bad_input(sandbox, cli):
    cli("apply", "-f", "-", *RUN, stdin=m.dump(m.config_map("settings", "Shop")), expect=2)


def test_the_items_of_a_list_that_a_chart_marks_to_be_kept_stay(cluster, cli):
    ns = cluster.namespace()
    items, plain = [m.config_map(name, ns) for name in ("a", "b")], m.config_map("plain", ns)
    kept = {"apiVersion": "v1", "kind": "List", "metadata": {"annotations": KEEP}, "items": items}
    release = Release(cluster, "web", ns).install([kept, plain])

    cli("apply", *release.target, *RUN, expect=0)

    assert_intact(cluster, items)
    assert cluster.existing(plain, release.record()) == []
