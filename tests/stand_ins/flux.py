"""Stand-ins for Flux's kustomize-controller and helm-controller, as of August 2026.

There is no Git: `sources` holds what each Kustomization or HelmRelease would fetch.
"""

import base64
import copy
import gzip
import json

from sandbox import manifests as m
from sandbox.objects import finalizers_of, flatten, is_terminating, key_of, ref

FINALIZER = "finalizers.fluxcd.io"
KUSTOMIZE = "kustomize.toolkit.fluxcd.io"
HELM = "helm.toolkit.fluxcd.io"
INTERVAL = 0.3
_EXCLUSIONS = {"prune": "disabled", "reconcile": "disabled", "ssa": "ignore"}


class Flux:
    """`manifest` is what `flux install` applies. The controllers run while their Pods do."""

    def __init__(self, cluster, namespace=None):
        self._cluster = cluster
        self.namespace = home = namespace or cluster.name("flux")
        self.sources = {}
        meta = {
            "labels": {"app.kubernetes.io/part-of": "flux", "app.kubernetes.io/instance": home},
        }
        self.kustomization_crd = m.crd(KUSTOMIZE, "Kustomization", **meta)
        self.helm_release_crd = m.crd(HELM, "HelmRelease", versions=["v2"], **meta)
        self.repository_crd = m.crd(
            "source.toolkit.fluxcd.io", "GitRepository", plural="gitrepositories", **meta
        )
        self.crds = [self.kustomization_crd, self.helm_release_crd, self.repository_crd]
        self.manifest = [m.namespace(home, **meta), *self.crds]
        self.deployments = []
        for name, crd in zip(("kustomize", "helm", "source"), self.crds, strict=True):
            name = f"{name}-controller"
            account, *granted = m.rbac(name, home, [m.rule(crd["spec"]["group"], "*", "*")], **meta)
            self.deployments.append(m.deployment(name, home, account=name, **meta))
            self.manifest += [account, *granted, self.deployments[-1]]
            if crd is not self.repository_crd:
                self.manifest.append(
                    m.binding(f"{home}-{name}-all", "cluster-admin", account, **meta)
                )
        self.kustomize_controller, self.helm_controller, self.source_controller = self.deployments

    def install(self):
        cluster = self._cluster
        cluster.apply(self.manifest, manager="flux")
        for workload, crd, apply, clean_up in (
            (self.kustomize_controller, self.kustomization_crd, self._apply, _prune),
            (self.helm_controller, self.helm_release_crd, self._release, self._uninstall),
        ):
            cluster.controller(workload).watch(crd, _reconciler(apply, clean_up)).start()
        cluster.controller(self.source_controller).finalize(self.repository_crd, FINALIZER).start()
        for workload in self.deployments:
            cluster.wait_ready(workload)
        return self

    def kustomization(self, name, objects, namespace=None, **spec):
        """The manifest of a Kustomization whose source holds `objects`. Pruning is on."""
        return self._declare(
            self.kustomization_crd, name, namespace, objects, {"prune": True} | spec
        )

    def helm_release(self, name, objects, namespace=None, **spec):
        return self._declare(self.helm_release_crd, name, namespace, objects, spec)

    def deploy(self, app):
        """Applies a Kustomization or HelmRelease, and returns once it has been reconciled."""
        self._cluster.apply(app, manager="kubectl")
        return self.wait_synced(app)

    def wait_synced(self, app):
        cluster = self._cluster
        cluster.wait_until(lambda: (cluster.get(app) or {}).get("status"), f"{key_of(app)} to sync")
        return app

    def _declare(self, crd, name, namespace, objects, spec):
        app = m.obj(crd, name, namespace or self.namespace, spec={"interval": "10m"} | spec)
        self.sources[key_of(app)] = list(flatten(objects))
        return app

    def _apply(self, process, app):
        objects = [
            _stamped(obj, _owner_labels(KUSTOMIZE, app)) for obj in self.sources[key_of(app)]
        ]
        for obj in objects:
            live = process.get(obj)
            if not (live and _is_excluded(live, ("reconcile", "ssa"))):
                process.apply(obj)
        entries = [{"id": _id(o), "v": o["apiVersion"].rpartition("/")[2]} for o in objects]
        _set_status(process, app, {"inventory": {"entries": entries}})

    def _release(self, process, app):
        """Installs once. Only drift detection puts back what is deleted."""
        name, home = release_of(app)
        target = app["spec"].get("targetNamespace", app["metadata"]["namespace"])
        objects = [_stamped(obj, _owner_labels(HELM, app)) for obj in self.sources[key_of(app)]]
        record = release_record(name, home, target, objects)
        installed = process.get(record)
        if not installed or app["spec"].get("driftDetection", {}).get("mode") == "enabled":
            labels = {"app.kubernetes.io/managed-by": "Helm"}
            notes = {"meta.helm.sh/release-name": name, "meta.helm.sh/release-namespace": target}
            process.apply([_stamped(obj, labels, notes) for obj in objects])
        if not installed:
            process.apply(record)
        history = [{"name": name, "namespace": target, "version": 1, "status": "deployed"}]
        _set_status(process, app, {"storageNamespace": home, "history": history})

    def _uninstall(self, process, app):
        name, home = release_of(app)
        record = release_record(name, home, home, [])
        if process.get(record):
            for obj in self.sources[key_of(app)]:
                if "helm.sh/resource-policy" not in obj["metadata"].get("annotations", {}):
                    process.delete(obj)
            process.delete(record)


def release_of(app):
    """The name of a HelmRelease's release, and the namespace of its record."""
    spec, meta = app["spec"], app["metadata"]
    default = "-".join(filter(None, [spec.get("targetNamespace"), meta["name"]]))
    return spec.get("releaseName", default), spec.get("storageNamespace", meta["namespace"])


def release_record(name, home, target, objects):
    release = {
        "name": name,
        "namespace": target,
        "version": 1,
        "info": {"status": "deployed"},
        "chart": {"metadata": {"name": name, "version": "1.0.0"}},
        "manifest": m.dump(objects),
    }
    data = {"release": base64.b64encode(gzip.compress(json.dumps(release).encode())).decode()}
    labels = {"owner": "helm", "name": name, "status": "deployed", "version": "1"}
    secret = m.secret(f"sh.helm.release.v1.{name}.v1", home, data, labels=labels)
    return secret | {"type": "helm.sh/release.v1"}


def _reconciler(apply, clean_up):
    """A suspended object still gets its finalizer, and loses it without any cleanup."""

    def reconcile(process, app):
        suspended = app["spec"].get("suspend")
        if is_terminating(app):
            if FINALIZER in finalizers_of(app) and not suspended:
                clean_up(process, app)
            return process.remove_finalizer(app, FINALIZER)
        if FINALIZER not in finalizers_of(app):
            return process.add_finalizer(app, FINALIZER)
        if not suspended:
            apply(process, app)
        if request := app["metadata"].get("annotations", {}).get("reconcile.fluxcd.io/requestedAt"):
            _set_status(process, app, {"lastHandledReconcileAt": request})
        return None if suspended else INTERVAL

    return reconcile


def _prune(process, app):
    """Deletes the whole inventory at once, and waits for nothing."""
    policy = app["spec"].get("deletionPolicy", "MirrorPrune")
    if policy == "Orphan" or (policy == "MirrorPrune" and not app["spec"].get("prune")):
        return
    for entry in app.get("status", {}).get("inventory", {}).get("entries", ()):
        namespace, name, group, kind = entry["id"].rsplit("_", 3)
        kind = "/".join(filter(None, [group, entry["v"], kind]))
        live = process.get(ref(kind, name, namespace))
        labels = live["metadata"].get("labels", {}) if live else {}
        if _owner_labels(KUSTOMIZE, app).items() <= labels.items() and not _is_excluded(live):
            process.delete(live)


def _is_excluded(live, keys=tuple(_EXCLUSIONS)):
    marks = live["metadata"].get("labels", {}) | live["metadata"].get("annotations", {})
    return any(marks.get(f"{KUSTOMIZE}/{key}", "").lower() == _EXCLUSIONS[key] for key in keys)


def _id(obj):
    key = key_of(obj)
    return "_".join([key.namespace, key.name, key.group, key.kind])


def _owner_labels(group, app):
    return {f"{group}/{field}": app["metadata"][field] for field in ("name", "namespace")}


def _stamped(obj, labels, annotations=None):
    obj = copy.deepcopy(obj)
    obj["metadata"].setdefault("labels", {}).update(labels)
    obj["metadata"].setdefault("annotations", {}).update(annotations or {})
    return obj


def _set_status(process, app, status):
    if not status.items() <= app.get("status", {}).items():
        process.patch(app, {"status": status}, "status")
