"""A stand-in for Argo CD's application controller, as of v3.6.

There is no Git: `sources` holds what each Application would fetch.
"""

import copy

from sandbox import manifests as m
from sandbox.objects import finalizers_of, flatten, is_terminating, key_of

FINALIZER = "resources-finalizer.argocd.argoproj.io"
TRACKING_ID = "argocd.argoproj.io/tracking-id"
SKIP_RECONCILE = "argocd.argoproj.io/skip-reconcile"
REFRESH = "argocd.argoproj.io/refresh"
IN_CLUSTER = "https://kubernetes.default.svc"
INTERVAL = 0.3


class ArgoCD:
    """`manifest` stands for install.yaml. The controller runs while its Pod does."""

    def __init__(self, cluster, namespace=None):
        self._cluster = cluster
        self.namespace = home = namespace or cluster.name("argocd")
        self.sources = {}
        meta = {"labels": {"app.kubernetes.io/part-of": "argocd"}}
        self.application_crd = m.crd("argoproj.io", "Application", versions=["v1alpha1"], **meta)
        self.project_crd = m.crd("argoproj.io", "AppProject", versions=["v1alpha1"], **meta)
        self.crds = [self.application_crd, self.project_crd]
        for crd in self.crds:
            del crd["spec"]["versions"][0]["subresources"]
        name = "argocd-application-controller"
        self.controller = m.workload("StatefulSet", name, home, account=name, **meta)
        own_kinds = [m.rule("argoproj.io", "applications appprojects", "*")]
        self.manifest = [
            m.namespace(home),
            *self.crds,
            *m.rbac(name, home, own_kinds, cluster_wide=False, **meta),
            *m.rbac(name, home, [m.rule("*", "*", "*")], **meta)[1:],
            m.config_map("argocd-cm", home, **meta),
            self.controller,
        ]
        self.project = m.obj(self.project_crd, "default", home, spec={"sourceRepos": ["*"]})

    def install(self):
        cluster = self._cluster
        cluster.apply(self.manifest, manager="kubectl")
        cluster.apply(self.project, manager="argocd-server")
        cluster.controller(self.controller).watch(self.application_crd, self._reconcile).start()
        cluster.wait_ready(self.controller)
        return self

    def application(self, name, objects, namespace=None, *, cascade=True, self_heal=True, **spec):
        """The manifest of an Application whose source holds `objects`. It syncs by itself."""
        spec = {
            "project": "default",
            "destination": {"server": IN_CLUSTER},
            "syncPolicy": {"automated": {"prune": True, "selfHeal": self_heal}},
        } | spec
        finalizers = [FINALIZER] if cascade else []
        home = namespace or self.namespace
        app = m.obj(self.application_crd, name, home, spec=spec, finalizers=finalizers)
        self.sources[key_of(app)] = list(flatten(objects))
        return app

    def deploy(self, app):
        """Applies an Application, and returns once it has synced."""
        self._cluster.apply(app, manager="kubectl")
        return self.wait_synced(app)

    def wait_synced(self, app):
        cluster = self._cluster
        cluster.wait_until(lambda: (cluster.get(app) or {}).get("status"), f"{key_of(app)} to sync")
        return app

    def tracking_id(self, app, obj):
        owner, key = key_of(app), key_of(obj)
        name = (
            owner.name if owner.namespace == self.namespace else f"{owner.namespace}_{owner.name}"
        )
        return f"{name}:{key.group}/{key.kind}:{key.namespace}/{key.name}"

    def _reconcile(self, process, app):
        if app["metadata"].get("annotations", {}).get(SKIP_RECONCILE) == "true":
            return None
        if REFRESH in app["metadata"].get("annotations", {}):
            process.patch(app, {"metadata": {"annotations": {REFRESH: None}}})
            return None
        if not process.get(m.obj(self.project_crd, app["spec"]["project"], self.namespace)):
            return INTERVAL  # Without its project, it can neither sync nor finalize.
        if is_terminating(app):
            return self._finalize(process, app)
        automated = (app["spec"].get("syncPolicy") or {}).get("automated")
        if automated is None or automated.get("enabled") is False:
            return None
        if "status" not in app or automated.get("selfHeal"):
            self._sync(process, app)
        return INTERVAL

    def _sync(self, process, app):
        objects = self.sources[key_of(app)]
        for obj in copy.deepcopy(objects):
            if obj["kind"] != "CustomResourceDefinition":  # Argo CD never marks those.
                annotations = obj["metadata"].setdefault("annotations", {})
                annotations[TRACKING_ID] = self.tracking_id(app, obj)
            live = process.get(obj)
            if not live or "status" not in app or _differs(obj, live):
                process.apply(obj, manager="argocd-controller")
        resources = [{k: v for k, v in key_of(obj)._asdict().items() if v} for obj in objects]
        status = {"resources": resources, "controllerNamespace": self.namespace}
        if app.get("status") != status:
            process.patch(app, {"status": status})

    def _finalize(self, process, app):
        """Deletes in the foreground, the highest wave first, and holds on until all is gone."""
        if FINALIZER not in finalizers_of(app) or not (app := process.get(app)):
            return None
        doomed = [o for o in process.existing(self.sources[key_of(app)]) if self._goes(app, o)]
        if not doomed:
            return process.remove_finalizer(app, FINALIZER)
        if not any(map(is_terminating, doomed)):
            for obj in doomed:
                if _wave(obj) == max(map(_wave, doomed)):
                    process.delete(obj, propagation="Foreground")
        return 0.1

    def _goes(self, app, live):
        annotations = live["metadata"].get("annotations", {})
        options = annotations.get("argocd.argoproj.io/sync-options", "").split(",")
        options += (app["spec"].get("syncPolicy") or {}).get("syncOptions", [])
        return (
            annotations.get(TRACKING_ID) == self.tracking_id(app, live)
            and key_of(live) != key_of(app)
            and "Delete=false" not in options
            and annotations.get("helm.sh/resource-policy") != "keep"
        )


def _wave(obj):
    return int(obj["metadata"].get("annotations", {}).get("argocd.argoproj.io/sync-wave", 0))


def _differs(wanted, live):
    """Self-healing also undoes a patch, such as one that pauses a nested Application."""
    if isinstance(wanted, dict) and isinstance(live, dict):
        return any(_differs(v, live.get(k)) for k, v in wanted.items() if k != "stringData")
    return bool(wanted) and not isinstance(wanted, list) and wanted != live
