"""Apps of Argo CD and Flux, and what they deployed."""

from sandbox import manifests as m
from tests.stand_ins.argo_cd import TRACKING_ID, ArgoCD
from tests.stand_ins.flux import Flux
from tests.support.refusals.world import World
from tests.support.users import blind_to


class _SlowFlux(Flux):
    """Applies only once, as a real one does for minutes, so a delete holds for that long."""

    def _apply(self, process, app):
        if "status" not in app:
            super()._apply(process, app)


def _deployed(cluster, **spec):
    """Argo CD, an Application, what that deployed, and the arguments that name it."""
    argo, site = ArgoCD(cluster).install(), m.config_map("site", cluster.namespace())
    app = argo.deploy(argo.application("shop", [site], self_heal=False, **spec))
    return argo, app, site, ("--app", f"{argo.namespace}/shop", "--settle=0s")


def _forget_contents(cluster, app):
    """As after a restore from a backup."""
    cluster.patch(app, {"spec": {"syncPolicy": None}, "status": None})


def reconciled_object(cluster):
    flux, ns = _SlowFlux(cluster).install(), cluster.namespace()
    site = m.config_map("site", ns)
    app = flux.deploy(flux.kustomization("shop", [site]))
    adds = {"--app": {"Kustomization/shop"}}
    then = {"--app": lambda: not cluster.get(app)}
    return World("managed", ("cm/site", "-n", ns), site, app, goes=site, adds=adds, then=then)


def pre_delete_hooks(cluster):
    _, app, site, args = _deployed(cluster)
    cluster.add_finalizer(cluster.get(app), "pre-delete-finalizer.argocd.argoproj.io")
    return World("hooks", args, site, goes=[app, site])


def remote_app(cluster):
    argo = ArgoCD(cluster).install()
    far = argo.application("far", [], destination={"server": "https://far.example.invalid"})
    return World("other-cluster", ("--app", f"{argo.namespace}/far"), argo.deploy(far))


def unlisted_contents(cluster):
    _, app, site, args = _deployed(cluster)
    _forget_contents(cluster, app)
    return World("unlisted", args, site, then={"--cascade=orphan": lambda: not cluster.get(app)})


def unlisted_and_hidden_contents(cluster):
    _, app, site, args = _deployed(cluster)
    _forget_contents(cluster, app)
    blind = cluster.kubeconfig(blind_to(cluster, "configmaps"))
    return World("unseen", args, site, goes=app, kubeconfig=blind)


def unmarked_contents(cluster):
    _, app, site, args = _deployed(cluster)
    own_label = {"annotations": {TRACKING_ID: None}, "labels": {"example.org/app": "shop"}}
    cluster.patch(site, {"metadata": own_label})
    return World("unmarked", args, site, then={"--cascade=orphan": lambda: not cluster.get(app)})


def generated_apps(cluster):
    argo = ArgoCD(cluster).install()
    crd = cluster.apply(m.crd("argoproj.io", "ApplicationSet", versions=["v1alpha1"]))
    generator, site = m.obj(crd, "all", argo.namespace), m.config_map("site", cluster.namespace())
    argo.deploy(argo.application("root", [generator], self_heal=False))
    child = argo.application("child", [site], self_heal=False)
    child["metadata"]["ownerReferences"] = [m.owner_reference(cluster.get(generator))]
    argo.deploy(child)
    args = ("--app", f"{argo.namespace}/root")
    return World("generated-apps", args, [child, site], needs=generator)


WORLDS = [
    reconciled_object,
    pre_delete_hooks,
    remote_app,
    unlisted_contents,
    unlisted_and_hidden_contents,
    unmarked_contents,
    generated_apps,
]
