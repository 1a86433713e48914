"""`--app` and the `managed` risk, against stand-ins for Flux and Argo CD."""

from sandbox import manifests as m
from sandbox.objects import is_terminating
from tests.stand_ins.argo_cd import IN_CLUSTER, SKIP_RECONCILE, TRACKING_ID, ArgoCD
from tests.stand_ins.flux import KUSTOMIZE, Flux, release_record
from tests.stand_ins.operand import Operand
from tests.support.plans import plan

RUN = ("--yes", "--timeout=60s")


def test_nested_flux_apps_go_in_order_across_a_kill(cluster, cli):
    flux, home = Flux(cluster).install(), cluster.namespace("shop")
    operand = Operand(cluster, "shop", home, shutdown=1)
    widget, cache = m.obj(operand.crd, "w", home), m.config_map("cache", home)
    marked = m.config_map("marked", home, annotations={f"{KUSTOMIZE}/prune": "disabled"})
    release = flux.helm_release("cache", [cache], driftDetection={"mode": "enabled"})
    child = flux.kustomization("child", [operand.crd, operand.parts, widget, marked, release])
    root = flux.deploy(flux.kustomization("root", [child]))
    flux.wait_synced(release)
    flux.wait_synced(child)
    operand.start()
    cluster.wait_finalizer(widget, operand.finalizer)
    target = ("--app", "root", "-n", flux.namespace)

    refusal = cli("plan", "--app", "child", "-n", flux.namespace, expect=3).stdout
    assert f"--app kustomization/{flux.namespace}/root" in refusal
    refusal = cli("plan", "--release", "cache", "-n", flux.namespace, expect=3).stdout
    assert f"--app helmrelease/{flux.namespace}/cache" in refusal
    operand.kill_midway(cli, *target, *RUN)
    cli("apply", *target, *RUN, expect=0)

    record = release_record("cache", flux.namespace, home, [])
    assert not cluster.existing(root, child, release, record, cache, operand.parts, operand.crd)
    assert cluster.get(marked)
    cluster.audit.assert_order(widget, operand.deployment)
    cluster.audit.assert_order(operand.pods, operand.rbac, child, root)
    cluster.audit.assert_order(cache, record, release, child)
    assert {e.user for e in cluster.audit.deletes(cache) + cluster.audit.deletes(widget)} == {
        "tester"
    }


def test_flux_contents_go_whatever_the_state_of_the_app(cluster, cli):
    flux, home = Flux(cluster).install(), cluster.namespace("shop")
    maps = {name: m.config_map(name, home) for name in ("a", "b", "c", "d", "moved", "stays")}
    suspended = flux.deploy(flux.kustomization("a", [maps["a"], maps["moved"]]))
    unpruned = flux.deploy(flux.kustomization("b", [maps["b"]], prune=False))
    twin = flux.deploy(flux.helm_release("b", [maps["c"]]))
    orphaned = flux.deploy(flux.kustomization("orphaned", [maps["stays"]]))
    last = flux.deploy(flux.kustomization("d", [maps["d"]]))
    remote = flux.kustomization("far", [], suspend=True, kubeConfig={"secretRef": {"name": "x"}})
    cluster.apply(remote, manager="kubectl")
    for app in (suspended, twin):
        request = {"annotations": {"reconcile.fluxcd.io/requestedAt": "now"}}
        cluster.patch(app, {"metadata": request, "spec": {"suspend": True}})
        cluster.wait_until(lambda app=app: "lastHandledReconcileAt" in cluster.get(app)["status"])
    cluster.patch(twin, {"status": None}, "status")  # As after a restore.
    flux.deploy(flux.kustomization("new-owner", [maps["moved"]]))
    here = ("-n", flux.namespace)

    assert not plan(cli, "cm/a", "-n", home).risks
    assert plan(cli, "cm/b", "-n", home, expect=3).risks == {"managed": [["ConfigMap/b"]]}
    assert "helmrelease/" in cli("plan", "--app", "b", *here, expect=2).stderr
    assert f"kustomization/{flux.namespace}/a?" in cli("plan", "--app", "a", expect=3).output
    assert "other-cluster" in plan(cli, "--app", "far", *here, expect=3).risks
    blank = cluster.apply(flux.kustomization("blank", [], suspend=True))
    labels = {f"{KUSTOMIZE}/{key}": blank["metadata"][key] for key in ("name", "namespace")}
    cluster.apply(m.config_map("lost", home, labels=labels))
    assert plan(cli, "--app", "blank", *here, expect=3).risks == {"unlisted": [["ConfigMap/lost"]]}

    apps = ("--app", "a", "--app", "kustomization/b", "--app", "helmrelease/b")
    result = cli("apply", *apps, *here, *RUN, expect=0)
    assert "now part of Kustomization" in " ".join(result.output.split())
    assert not cluster.existing(suspended, unpruned, twin, maps["a"], maps["b"], maps["c"])
    assert not cluster.audit.deletes(maps["moved"])

    cli("apply", "--app=orphaned", "--cascade=orphan", "--settle=0s", *here, *RUN, expect=0)
    assert cluster.get(maps["stays"]) and not cluster.get(orphaned)

    cluster.delete(flux.kustomize_controller)
    cluster.wait_until(lambda: not cluster.pods(flux.kustomize_controller), "Flux to stop")
    assert not plan(cli, "cm/d", "-n", home).risks
    stale = ("--strip-finalizers", "--stale-after=1s")
    cli("apply", "--app", "d", *here, *stale, *RUN, expect=0)
    assert not cluster.existing(last, maps["d"])


def test_an_app_that_deployed_flux_itself(cluster, cli):
    flux, home = Flux(cluster).install(), cluster.namespace("shop")
    site = m.config_map("site", home)
    child = flux.kustomization("site", [site])
    root = flux.kustomization("flux-system", [])
    flux.deploy(flux.kustomization("flux-system", [flux.manifest[1:], root, child]))
    flux.wait_synced(child)

    cli("apply", "--app", "flux-system", "-n", flux.namespace, *RUN, expect=0)

    assert not cluster.existing(flux.manifest[1:], site)
    assert [e.user for e in cluster.audit.deletes(site) if e.took_effect] == ["tester"]
    answer = cluster.audit.entries(resource="kustomizations", subresource="status", name="site")[-1]
    assert "lastHandledReconcileAt" in answer.response["status"]


def test_nested_argo_cd_apps_go_in_order_across_a_kill(cluster, cli):
    argo, home = ArgoCD(cluster).install(), cluster.namespace("shop")
    operand = Operand(cluster, "shop", home, shutdown=1)
    widget, wanted = m.obj(operand.crd, "w", home), m.config_map("wanted", home)
    marked = m.config_map(
        "m", home, annotations={"argocd.argoproj.io/sync-options": "Delete=false"}
    )
    project = m.obj(argo.project_crd, "shop", argo.namespace)
    contents = [operand.crd, operand.parts, widget, wanted, marked]
    child = argo.application("child", contents, project="shop")
    other = argo.application("other", [m.config_map("o", home)], project="shop")
    root = argo.deploy(argo.application("root", [project, child, other], cascade=False))
    argo.wait_synced(child)
    argo.wait_synced(other)
    operand.start()
    cluster.wait_finalizer(widget, operand.finalizer)
    target = ("--app", f"{argo.namespace}/root", "--keep", "cm/wanted")

    refusal = cli("plan", "cm/wanted", "-n", home, expect=3).stdout
    assert f"--app application/{argo.namespace}/child" in refusal
    crd = f"CustomResourceDefinition/{operand.crd['metadata']['name']}"
    assert crd in plan(cli, *target, "--purge").removes
    operand.kill_midway(cli, *target, *RUN)
    cli("apply", *target, *RUN, expect=0)

    assert not cluster.existing(root, child, other, project, widget, operand.parts)
    survivors = cluster.existing(wanted, marked, operand.crd)
    assert len(survivors) == 3 and not any(map(is_terminating, survivors))
    cluster.audit.assert_order(widget, operand.deployment)
    cluster.audit.assert_order(operand.pods, operand.rbac, [child, other], project, root)
    finalizer = other["metadata"]["finalizers"][0]
    assert cluster.audit.finalizer_removed(other, finalizer).user == "tester"


def test_argo_cd_refusals_and_live_ownership(cluster, cli):
    argo, home = ArgoCD(cluster).install(), cluster.namespace("shop")
    own, moved, plain = (m.config_map(name, home) for name in ("own", "moved", "plain"))
    app = argo.deploy(argo.application("shop", [own, moved], self_heal=False))
    far = argo.application("far", [], destination={"server": "https://far.example.invalid"})
    cluster.apply([far, plain], manager="kubectl")
    cluster.patch(moved, {"metadata": {"annotations": {TRACKING_ID: argo.tracking_id(far, moved)}}})
    cluster.patch(app, {"metadata": {"annotations": {SKIP_RECONCILE: "true"}}})
    cluster.add_finalizer(cluster.get(app), "pre-delete-finalizer.argocd.argoproj.io")
    here = ("-n", argo.namespace)

    cluster.audit.mark()
    assert not plan(cli, "cm/plain", "-n", home).risks
    reads = cluster.audit.entries(user="tester", resource="applications")
    assert all(entry.namespace == home for entry in reads)
    assert not plan(cli, "cm/own", "-n", home).risks
    assert "other-cluster" in plan(cli, "--app", "far", *here, expect=3).risks
    assert set(plan(cli, "--app", "shop", *here, expect=3).risks) == {"hooks"}

    cli("apply", "--app", "shop", *here, "--no-hooks", *RUN, expect=0)

    assert not cluster.existing(app, own)
    assert cluster.get(moved)


def test_argo_cd_takes_nothing_that_the_review_does_not_show(cluster, cli):
    argo, home = ArgoCD(cluster).install(), cluster.namespace("shop")
    maps = {name: m.config_map(name, home) for name in ("restored", "labelled", "listed", "extra")}
    secret = {"name": "prod", "server": IN_CLUSTER}
    labels = {"argocd.argoproj.io/secret-type": "cluster"}
    cluster.apply(m.secret("prod", argo.namespace, secret, labels=labels))
    restored = argo.deploy(argo.application("restored", [maps["restored"]], self_heal=False))
    contents = [maps["labelled"], maps["listed"], maps["extra"]]
    shop = argo.application("shop", contents, self_heal=False, destination={"name": "prod"})
    argo.deploy(shop)
    cluster.patch(restored, {"spec": {"syncPolicy": None}, "status": None})
    cluster.patch(shop, {"status": {"resources": cluster.get(shop)["status"]["resources"][:2]}})
    own_label = {"annotations": {TRACKING_ID: None}, "labels": {"example.org/app": "shop"}}
    cluster.patch(maps["labelled"], {"metadata": own_label})
    here = ("-n", argo.namespace)

    assert "managed" in plan(cli, "cm/listed", "-n", home, expect=3).risks
    assert plan(cli, "--app=restored", "--app=shop", *here, expect=3).risks == {
        "unlisted": [["ConfigMap/restored"]],
        "unmarked": [["ConfigMap/labelled"]],
    }
    cli("apply", "--app=restored", "--cascade=orphan", "--settle=0s", *here, *RUN, expect=0)
    result = cli("apply", "--app=shop", "--keep=cm/labelled", *here, *RUN, expect=0)

    assert f"does not list ConfigMap {home}/extra" in " ".join(result.output.split())
    assert [name for name, obj in maps.items() if not cluster.get(obj)] == ["listed"]
    assert not cluster.existing(restored, shop)
