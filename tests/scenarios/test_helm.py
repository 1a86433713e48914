"""Releases that the real helm installed."""

import base64

import pytest

from sandbox import manifests as m
from tests.support.charts import PASSWORD, HookedApp, Release, annotated, hook, write_chart
from tests.support.plans import plan

KEEP = {"helm.sh/resource-policy": "keep"}


@pytest.mark.parametrize(("major", "driver"), [(3, "secret"), (4, "secret"), (3, "configmap")])
def test_helm_agrees_that_it_is_gone_and_installs_it_again(cluster, cli, major, driver):
    ns = cluster.namespace()
    app = HookedApp(ns)
    release = Release(cluster, "app", ns, major=major, driver=driver)
    release.install(app.manifest).upgrade(app.manifest)
    pods = cluster.wait_ready(app.deployment)

    review = cli("plan", *release.target, "-v", expect=0)
    run = cli("apply", *release.target, "--yes", "-o", "json", expect=0)

    assert "example.invalid/app-drain" in review.stdout
    assert "example.invalid/app-sweep" in review.stdout
    assert PASSWORD not in review.output + run.output
    cluster.audit.assert_order(
        app.pre, app.deployment, app.account, app.post, release.record(1), release.record(2)
    )
    (started,) = cluster.audit.entries(verb="create", resource="jobs", name="app-sweep")
    assert cluster.audit.gone(pods[0]).received < started.received
    assert not cluster.existing(app.manifest)
    assert not cluster.list("Pod", ns)
    assert release.status() is None
    assert release.install(app.manifest).status() == "deployed"


def test_live_ownership_and_keep_policies_beat_the_manifest(cluster, cli):
    ns = cluster.namespace()
    names = ("plain", "stored", "live", "adopted", "namesake")
    plain, stored, live, adopted, namesake = (m.config_map(name, ns) for name in names)
    release = Release(cluster, "app", ns)
    release.install([plain, annotated(stored, KEEP), live, adopted, namesake])
    cluster.patch(stored, {"metadata": {"annotations": dict.fromkeys(KEEP)}})
    cluster.patch(live, {"metadata": {"annotations": KEEP}})
    Release(cluster, "other", ns).install([adopted], "--take-ownership")
    cluster.delete(namesake)
    cluster.apply(namesake)

    purge = plan(cli, *release.target, "--purge")
    assert purge.kept.keys() == {"ConfigMap/adopted", "ConfigMap/namesake"}
    assert f"{ns}/other" in purge.kept["ConfigMap/adopted"]
    assert "ConfigMap/adopted" in plan(cli, *release.target, "--release", "other").removes

    cli("apply", *release.target, "--yes", expect=0)
    assert not cluster.existing(plain, release.record())
    assert len(cluster.existing(stored, live, adopted, namesake)) == 4


def test_crds_and_hook_leftovers_go_only_with_purge(cluster, cli):
    ns = cluster.namespace()
    crd = m.crd(cluster.group, "Widget")
    seed = hook(m.secret("seed", ns, {"key": PASSWORD}), "pre-install")
    farewell = hook(m.job("farewell", ns), "pre-delete")
    release = Release(cluster, "app", ns)
    release.install([m.config_map("app", ns), seed, farewell], crds=[crd])
    cluster.api.learn(cluster.get(crd))
    widget = cluster.apply(m.obj(crd, "mine", ns))

    plain = plan(cli, *release.target).removes
    assert plain == {"ConfigMap/app", "Secret/sh.helm.release.v1.app.v1"}
    assert plan(cli, *release.target, "--instances").removes == {*plain, "Widget/mine"}
    assert "foreign-instances" in plan(cli, *release.target, "--purge", expect=3).risks

    cli("apply", *release.target, "--purge", "--instances", "--yes", expect=0)
    (started,) = cluster.audit.entries(verb="create", resource="jobs", namespace=ns)
    assert cluster.audit.gone(widget).received < started.received
    assert not cluster.existing(crd, seed, farewell)


def test_a_failed_upgrade_loses_the_objects_of_both_revisions(cluster, cli):
    ns = cluster.namespace()
    ancient, old, new = (m.config_map(name, ns) for name in ("ancient", "old", "new"))
    invalid = m.service("invalid", ns, port=70000)
    release = Release(cluster, "app", ns).install([ancient]).upgrade([old])
    release.upgrade([new, invalid], expect=1)
    assert len(cluster.existing(old, new)) == 2
    cluster.audit.mark()

    cli("apply", *release.target, "--yes", expect=0)

    assert not cluster.existing(old, new)
    assert release.status() is None
    assert not cluster.audit.entries(verb="get", name="sh.helm.release.v1.app.v1", user="tester")


@pytest.mark.parametrize("major", [3, 4])
def test_what_helm_began_is_finished_without_repeating_its_hooks(cluster, cli, major):
    ns = cluster.namespace()
    app = HookedApp(ns)
    history = Release(cluster, "history", ns, major=major).install(HookedApp(ns, "old").manifest)
    history.helm("uninstall", "history", "--keep-history")
    crd = cluster.apply(m.crd(cluster.group, "Widget"))
    half = Release(cluster, "half", ns, major=major).install([*app.manifest, m.obj(crd, "a", ns)])
    cluster.delete(crd)
    cluster.wait_gone(crd)
    # Helm runs the pre-delete hook, then gives up on the kind that is no longer served.
    half.helm("uninstall", "half", expect=1)
    assert (history.status(), half.status()) == ("uninstalled", "uninstalling")

    result = cli("apply", *half.target, "--release", "history", "--yes", expect=0)

    assert "no longer serves Widget" in result.output
    jobs = cluster.audit.entries(verb="create", resource="jobs", user="tester")
    assert [entry.name for entry in jobs] == ["app-sweep"]
    assert not cluster.existing(app.manifest, half.record(), history.record())


def test_a_release_goes_before_the_one_that_serves_its_kinds(cluster, cli):
    ns, team = cluster.namespace(), cluster.namespace("team")
    crd, finalizer = m.crd(cluster.group, "Widget"), f"{cluster.group}/cleanup"
    manager = m.deployment("manager", ns, account="manager")
    rbac = m.rbac("manager", ns, [m.rule(cluster.group, "widgets")])
    stop = hook(m.job("stop", ns), "pre-delete", delete="hook-succeeded")
    operator = Release(cluster, "operator", ns).install([*rbac, manager, stop], crds=[crd])
    cluster.api.learn(cluster.get(crd))
    controller = cluster.controller(manager)
    controller.finalize(crd, finalizer, delay=0.2)
    controller.start()
    widget = m.obj(crd, "mine", team)
    bye = hook(m.job("bye", team), "post-delete", delete="hook-succeeded")
    Release(cluster, "user", team).install([widget, bye])
    cluster.wait_finalizer(widget, finalizer)

    assert "stranded" in plan(cli, *operator.target, expect=3).risks
    cli("apply", *operator.target, "--release", f"{team}/user", "--yes", expect=0)

    cluster.audit.assert_order(widget, bye, stop, manager)
    (started,) = cluster.audit.entries(verb="create", resource="jobs", name="stop")
    assert cluster.audit.gone(bye).received < started.received


def test_an_editor_can_save_and_apply_a_plan_but_a_viewer_is_told_why_not(cluster, cli, tmp_path):
    ns = cluster.namespace()
    app = HookedApp(ns)
    release = Release(cluster, "app", ns).install(app.manifest)
    editor, viewer = cluster.name("editor"), cluster.name("viewer")
    cluster.apply([m.binding("e", "edit", editor, ns), m.binding("v", "view", viewer, ns)])
    saved = tmp_path / "plan.json"

    refused = cli("apply", *release.target, "--as", viewer, "--yes", expect=1)
    assert "Cannot tell whether" in refused.stderr
    cli("plan", *release.target, "--as", editor, "--out", saved, expect=0)
    assert PASSWORD not in saved.read_text()
    assert "backoffLimit" not in saved.read_text()
    cli("apply", saved, "--as", editor, "--yes", expect=0)

    assert len(cluster.audit.entries(verb="create", resource="jobs", namespace=ns)) == 2
    assert not cluster.existing(app.manifest, release.record())


def test_wrong_names_and_damaged_records_are_explained(cluster, cli):
    ns, name = cluster.namespace(), cluster.name("app")
    release = Release(cluster, name, ns).install([m.config_map("app", ns)])

    (unmatched,) = plan(cli, "--release", name, "-n", "default").document["unmatched"]
    assert f"in namespace {ns}" in unmatched
    cli("plan", "--release", name, "-n", "default", "--require-match", expect=1)
    assert "NAMESPACE/NAME" in cli("plan", "--release", "a,owner", expect=2).stderr

    damaged = base64.b64encode(PASSWORD.encode()).decode()
    cluster.patch(release.record(), {"data": {"release": damaged}})
    result = cli("apply", *release.target, "--yes", expect=1)
    assert "not a readable Helm record" in result.stderr
    assert PASSWORD not in result.output
    assert not cluster.audit.writes()


def test_crds_that_another_release_shares_or_has_taken_over(cluster, cli):
    ns, other = cluster.namespace(), cluster.namespace("other")
    shared, moved, own = (m.crd(cluster.group, kind) for kind in ("Widget", "Gadget", "Sprocket"))
    default = hook(m.obj(own, "default", ns), "post-upgrade")
    old = Release(cluster, "old", ns).install([moved, own], crds=[shared])
    old.upgrade([moved, own, default], crds=[shared])
    rbac = m.rbac("op", other, [m.rule(cluster.group, "widgets")], cluster_wide=False)
    new = [moved, *rbac, m.deployment("op", other, account="op")]
    Release(cluster, "new", other).install(new, "--take-ownership", crds=[shared])
    cluster.api.learn(cluster.get(moved))
    cluster.apply(m.obj(moved, "theirs", ns))

    assert "Sprocket/default" in plan(cli, *old.target).removes
    purge = plan(cli, *old.target, "--purge", "--instances", expect=3)
    assert "Gadget/theirs" not in purge.removes
    crd = f"CustomResourceDefinition/{shared['metadata']['name']}"
    assert purge.risks == {"in-use": [[crd, "Deployment/op"]]}


def test_the_last_of_two_names_wins_as_it_did_for_helm(cluster, cli):
    release = Release(cluster, "app", cluster.namespace())
    chart = write_chart(cluster.sandbox.directory, [m.config_map("plain", release.namespace)])
    twice = "apiVersion: v0\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\n"
    (chart / "templates/twice.yaml").write_text(twice + "metadata: {name: b, name: last}\n")
    release.helm("install", "app", chart)

    assert "ConfigMap/last" in plan(cli, *release.target).removes
