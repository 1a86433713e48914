"""An ingress controller, laid out as ingress-nginx is."""

from sandbox import manifests as m
from tests.support.operators import operator


class IngressController:
    """`manifest` is installed and running, and serves `ingress`, which is someone else's."""

    def __init__(self, cluster):
        home, tenant = cluster.namespace("ingress"), cluster.namespace("tenant")
        self.class_name, controller = cluster.name("nginx"), "k8s.io/ingress-nginx"
        rules = [
            m.rule("networking.k8s.io", "ingresses ingressclasses", "get list watch"),
            m.rule("networking.k8s.io", "ingresses/status", "update"),
        ]
        args = [f"--controller-class={controller}", f"--ingress-class={self.class_name}"]
        container = {"name": "controller", "image": "example.invalid/controller", "args": args}
        parts, workload = operator(home, rules, "controller", spec={"containers": [container]})
        self.manifest = [
            *parts,
            m.service("controller", home),
            m.obj("IngressClass", self.class_name, spec={"controller": controller}),
        ]
        backend = {"service": {"name": "shop", "port": {"number": 80}}}
        spec = {"ingressClassName": self.class_name, "defaultBackend": backend}
        self.ingress = m.obj("Ingress", "shop", tenant, spec=spec)
        cluster.apply([self.manifest, self.ingress])
        cluster.wait_ready(workload)
