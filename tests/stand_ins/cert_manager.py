"""A stand-in for cert-manager v1.21.1, started with --enable-certificate-owner-ref."""

from sandbox import manifests as m
from sandbox.objects import is_terminating

GROUP = "cert-manager.io"
CHALLENGE_FINALIZER = "acme.cert-manager.io/finalizer"
INTERVAL = 0.1


class CertManager:
    """Issues Secrets, rewrites their owner references, and remakes an Ingress's Certificate."""

    def __init__(self, cluster):
        self._cluster = cluster
        self.namespace = home = cluster.name("cert-manager")
        labels = {f"app.kubernetes.io/{key}": "cert-manager" for key in ("name", "instance")}
        self.certificate_crd = m.crd(GROUP, "Certificate", labels=labels)
        self.challenge_crd = m.crd(f"acme.{GROUP}", "Challenge", labels=labels)
        self.controller = m.deployment(
            "cert-manager",
            home,
            account="cert-manager",
            labels=labels | {"app.kubernetes.io/component": "controller"},
        )
        container = self.controller["spec"]["template"]["spec"]["containers"][0]
        container["image"] = "example.invalid/cert-manager-controller"
        rules = [
            m.rule(GROUP, "certificates", "*"),
            m.rule(f"acme.{GROUP}", "challenges"),
            m.rule("", "secrets", "*"),
            m.rule("networking.k8s.io", "ingresses", "get list watch"),
        ]
        self.crds = [self.certificate_crd, self.challenge_crd]
        rbac = m.rbac("cert-manager", home, rules, labels=labels)
        self.manifest = [m.namespace(home), *self.crds, *rbac, self.controller]

    def install(self):
        cluster = self._cluster
        cluster.apply(self.manifest)
        controller = cluster.controller(self.controller, "cert-manager-certificates-issuing")
        controller.watch(self.certificate_crd, _issue).watch("Ingress", self._shim)
        controller.finalize(self.challenge_crd, CHALLENGE_FINALIZER).start()
        cluster.wait_ready(self.controller)
        return self

    def certificate(self, name, namespace, **meta):
        return m.obj(self.certificate_crd, name, namespace, spec={"secretName": name}, **meta)

    def _shim(self, process, ingress):
        owner = m.owner_reference(ingress, controller=True)
        for tls in ingress["spec"].get("tls", ()):
            home = ingress["metadata"]["namespace"]
            certificate = self.certificate(tls["secretName"], home, owners=[owner])
            if not process.get(certificate):
                process.apply(certificate)
        return INTERVAL


def _issue(process, certificate):
    meta = certificate["metadata"]
    if is_terminating(certificate):
        return None
    process.apply(
        m.secret(
            certificate["spec"]["secretName"],
            meta["namespace"],
            {"tls.key": "private"},
            annotations={f"{GROUP}/certificate-name": meta["name"]},
            owners=[m.owner_reference(certificate, controller=True)],
        )
    )
    return INTERVAL
