"""Helm charts made from manifests, and installed by the real helm."""

import json
import tempfile
from pathlib import Path

from sandbox import manifests as m
from sandbox.objects import ref

PASSWORD = "correct-horse-battery"


def annotated(obj, annotations):
    merged = obj["metadata"].get("annotations", {}) | annotations
    return obj | {"metadata": obj["metadata"] | {"annotations": merged}}


def hook(obj, events, *, weight=0, delete=""):
    """`events` and `delete` are comma-separated, as in Helm's annotations."""
    marks = {"helm.sh/hook": events, "helm.sh/hook-weight": str(weight)}
    return annotated(obj, marks | ({"helm.sh/hook-delete-policy": delete} if delete else {}))


def write_chart(directory, objects, crds=()):
    chart = Path(tempfile.mkdtemp(dir=directory, prefix="chart-"))
    (chart / "Chart.yaml").write_text("apiVersion: v2\nname: sample\nversion: 1.0.0\n")
    for folder, contents in (("templates", objects), ("crds", crds)):
        if contents:
            (chart / folder).mkdir()
            m.write(chart / folder / "all.yaml", contents)
    return chart


class Release:
    """`cluster` is a Sandbox, or a test's view of one."""

    def __init__(self, cluster, name, namespace, *, major=3, driver="secret"):
        self._sandbox = getattr(cluster, "sandbox", cluster)
        self.name, self.namespace, self._major, self._driver = name, namespace, major, driver
        self.target = ("--release", name, "-n", namespace)

    def helm(self, *args, **options):
        # Helm would go on trusting its cached discovery after a CRD has come or gone.
        cache = tempfile.mkdtemp(dir=self._sandbox.directory)
        env = {"HELM_DRIVER": self._driver, "KUBECACHEDIR": cache}
        return self._sandbox.helm(
            *args, "-n", self.namespace, major=self._major, env=env, **options
        )

    def install(self, objects, *flags, crds=(), verb="install", **options):
        self.chart = write_chart(self._sandbox.directory, objects, crds)
        values = ("--set", f"password={PASSWORD}")
        self.helm(verb, self.name, self.chart, *values, *flags, **options)
        return self

    def upgrade(self, objects, *flags, **options):
        return self.install(objects, *flags, verb="upgrade", **options)

    def record(self, revision=1):
        kind = "Secret" if self._driver == "secret" else "ConfigMap"
        return ref(kind, f"sh.helm.release.v1.{self.name}.v{revision}", self.namespace)

    def status(self):
        """As helm sees it. None means that it knows no such release."""
        result = self.helm("history", self.name, "-o", "json", expect=None)
        if "release: not found" in result.stderr:
            return None
        return json.loads(result.expect(0).stdout)[-1]["status"]


class HookedApp:
    """A Deployment with delete hooks. The pre-delete Job runs as the release's own account."""

    def __init__(self, namespace, name="app", *, seconds=0.0):
        self.account = m.service_account(name, namespace)
        self.secret = m.secret(name, namespace, {"password": PASSWORD})
        self.deployment = m.deployment(name, namespace, account=name, secrets=[name])
        self.objects = [self.account, self.secret, self.deployment, m.service(name, namespace)]
        drain = m.job(f"{name}-drain", namespace, account=name, exit_after=seconds)
        self.pre = hook(drain, "pre-delete", delete="before-hook-creation,hook-succeeded")
        sweeper = m.service_account(f"{name}-sweep", namespace)
        self.post_account = hook(sweeper, "post-delete", weight=-1, delete="hook-succeeded")
        sweep = m.job(f"{name}-sweep", namespace, account=f"{name}-sweep", exit_after=seconds)
        self.post = hook(sweep, "post-delete", delete="hook-succeeded")
        self.hooks = [self.pre, self.post_account, self.post]
        self.manifest = [*self.objects, *self.hooks]
