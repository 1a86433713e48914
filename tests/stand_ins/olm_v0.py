"""Stand-ins for the olm-operator and catalog-operator of OLM v0.46."""

from sandbox import manifests as m
from sandbox.objects import finalizers_of, is_terminating, kind_of, ref
from tests.stand_ins.operand import Operand

GROUP = "operators.coreos.com"
FINALIZER = f"{GROUP}/csv-cleanup"
INTERVAL = 0.3
_NAMESPACED = ("Subscription", "InstallPlan", "ClusterServiceVersion", "OperatorGroup")
_CLEANED = ("ClusterRoleBinding", "ClusterRole", "ValidatingWebhookConfiguration")


class OlmV0:
    """`manifest` stands for crds.yaml and olm.yaml, less the package server."""

    def __init__(self, cluster, namespace=None):
        self._cluster = cluster
        self.namespace = home = namespace or cluster.name("olm")
        self.crds = {kind: m.crd(GROUP, kind, versions=["v1alpha1"]) for kind in _NAMESPACED}
        self.crds["Operator"] = m.crd(GROUP, "Operator", namespaced=False)
        self.account = account = m.service_account("olm-operator-serviceaccount", home)
        role = m.role("system:controller:operator-lifecycle-manager", [m.rule("*", "*", "*")])
        self.olm_operator, self.catalog_operator = (
            m.deployment(name, home, account="olm-operator-serviceaccount")
            for name in ("olm-operator", "catalog-operator")
        )
        self.manifest = [
            *(m.namespace(home), *self.crds.values(), account, role),
            m.binding("olm-operator-binding-olm", role, account),
            *(self.olm_operator, self.catalog_operator),
        ]
        self._packages = {}

    def install(self):
        cluster = self._cluster
        cluster.apply(self.manifest, manager="kubectl")
        olm = cluster.controller(self.olm_operator, "olm")
        olm.watch(self.crds["ClusterServiceVersion"], self._run).every(INTERVAL, self._view).start()
        catalog = cluster.controller(self.catalog_operator, "catalog")
        catalog.watch(self.crds["Subscription"], self._resolve).start()
        cluster.wait_ready(self.olm_operator)
        cluster.wait_ready(self.catalog_operator)
        return self

    def subscribe(self, name, namespace, **options):
        """Returns the package once its operator runs."""
        package = self._packages[name] = Package(self, self._cluster, name, namespace, **options)
        self._cluster.apply(package.subscription, manager="kubectl")
        return self._await(package)

    def package_server(self):
        """Adds the CSV that OLM's manifest holds, whose APIService nothing answers here.

        It runs as OLM's own account, so what OLM grants it is also granted to OLM.
        """
        package = Package(self, self._cluster, "packageserver", self.namespace, version="")
        self._packages[package.name] = package
        service = m.service("packageserver-service", self.namespace, app=package.name, port=5443)
        package.api_service = m.api_service(f"packages.{GROUP}", service)
        package.owned = []
        package.csv["spec"]["customresourcedefinitions"] = {}
        account, cert = self.account, "packageserver-service-cert"
        package.operand.deployment = m.deployment(
            package.name, self.namespace, account=account["metadata"]["name"], secrets=[cert]
        )
        reader = m.role(cert, [m.rule("", "secrets", "get")], self.namespace)
        delegator = "system:auth-delegator"
        package.parts = [
            *(m.secret(cert, self.namespace), reader),
            m.binding(cert, reader, account, self.namespace),
            m.binding(f"packageserver-service-{delegator}", delegator, account),
            *(package.operand.deployment, service, package.api_service),
        ]
        package.auth_reader["subjects"][0]["name"] = account["metadata"]["name"]
        self.manifest.append(self._cluster.apply(package.csv, manager="kubectl") and package.csv)
        return self._await(package)

    def _await(self, package):
        package.operand.start()
        self._cluster.wait_until(lambda: self._cluster.get(package.view), "the Operator")
        return package

    def _resolve(self, process, subscription):
        """Installs the package again whenever its CSV is missing."""
        package = self._packages[subscription["spec"]["name"]]
        if process.get(package.csv) or not process.get(subscription):
            return INTERVAL
        label = {package.label: ""}
        process.apply([_marked(crd, label) for crd in package.owned] + [package.bundled])
        for crd in package.required:
            process.patch(crd, {"metadata": {"labels": label}})
        process.patch(subscription, {"metadata": {"labels": label}})
        name = package.csv["metadata"]["name"]
        steps = [
            {"resolving": name, "status": "Created", "resource": _resource(obj)}
            for obj in (package.csv, *package.owned, package.bundled)
        ]
        process.apply(_marked(package.install_plan, label, subscription))
        process.patch(package.install_plan, {"status": {"plan": steps}}, "status")
        process.patch(subscription, {"status": {"installedCSV": name}}, "status")
        process.apply(_marked(package.csv, label))
        return INTERVAL

    def _run(self, process, csv):
        meta = csv["metadata"]
        package = self._packages[meta["name"].partition(".")[0]]
        if "olm.copiedFrom" in meta.get("labels", {}):
            return INTERVAL if process.get(package.csv) else process.delete(csv) and None
        owner = {
            "olm.owner": meta["name"],
            "olm.owner.namespace": meta["namespace"],
            "olm.owner.kind": "ClusterServiceVersion",
        }
        if is_terminating(csv):
            if FINALIZER in finalizers_of(csv):
                selector = ",".join(f"{key}={value}" for key, value in owner.items())
                for kind in (*_CLEANED, "APIService"):
                    for obj in process.list(kind, labels=selector):
                        process.delete(obj)
            return process.remove_finalizer(csv, FINALIZER)
        if FINALIZER not in finalizers_of(csv):
            return process.add_finalizer(csv, FINALIZER)
        self._ensure_parts(process, package, csv, owner)
        return INTERVAL

    def _ensure_parts(self, process, package, csv, owner):
        """Makes what is missing, and gives the Deployment its owner reference back."""
        for part in package.parts:
            live = process.get(part)
            namespaced = "namespace" in part["metadata"]
            # The Operator lists no webhook configurations.
            labels = owner if "webhooks" in part else owner | {package.label: ""}
            wanted = _marked(part, labels, csv if namespaced else None)
            if not live or (part["kind"] == "Deployment" and not _owners(live)):
                process.apply(wanted)
        for unmarked in (package.auth_reader, *package.copies):
            if not process.get(unmarked):
                process.apply(unmarked)

    def _view(self, process):
        """Remakes an Operator while anything carries its label."""
        for package in list(self._packages.values()):
            kinds = {kind_of(obj) for obj in (package.csv, *package.parts, package.operand.crd)}
            if not process.get(package.view) and any(
                process.list(kind, labels=package.label, metadata_only=True) for kind in kinds
            ):
                process.apply(package.view)


class Package:
    def __init__(
        self, olm, cluster, name, namespace, *, version=".v1.0.0", required=(), watched=(), **pod
    ):
        self.name, self.label = name, f"{GROUP}/{name}.{namespace}"
        self.operand = operand = Operand(cluster, name, namespace, **pod)
        self.owned, self.required = [operand.crd], list(required)
        service = m.service(f"{name}-webhook", namespace, app=name)
        guard = m.webhook_configuration(
            f"{namespace}-{name}",
            m.client_config(service),
            operand.crd["spec"]["group"],
            "widgets",
            failure_policy="Ignore",
        )
        self.parts = [*operand.parts, service, guard]
        self.bundled = m.role(f"{namespace}-{name}-metrics-reader", [m.rule("", "pods", "get")])
        self.auth_reader = m.binding(
            f"{name}-service-auth-reader", "view", operand.account, "kube-system"
        )
        spec = {
            "install": {"spec": {"deployments": [{"name": name}]}},
            "customresourcedefinitions": {
                relation: [{"name": crd["metadata"]["name"]} for crd in crds]
                for relation, crds in (("owned", self.owned), ("required", self.required))
            },
        }
        csvs = olm.crds["ClusterServiceVersion"]
        self.csv = m.obj(csvs, name + version, namespace, spec=spec)
        self.copies = [
            m.obj(csvs, name + version, home, spec=spec, labels={"olm.copiedFrom": namespace})
            for home in watched
        ]
        self.subscription = m.obj(olm.crds["Subscription"], f"my-{name}", namespace)
        self.subscription["spec"] = {"name": name}
        self.install_plan = ref(olm.crds["InstallPlan"], f"install-{name}", namespace)
        self.view = ref(olm.crds["Operator"], f"{name}.{namespace}")

    @property
    def everything(self):
        """All but its CRDs."""
        records = [self.subscription, self.install_plan, self.csv, *self.copies, self.view]
        return [*records, *self.parts, self.bundled, self.auth_reader]


def _owners(obj):
    return obj["metadata"].get("ownerReferences", [])


def _marked(obj, labels, owner=None):
    meta = obj["metadata"] | {"labels": obj["metadata"].get("labels", {}) | labels}
    if owner:
        meta["ownerReferences"] = [m.owner_reference(owner)]
    return obj | {"metadata": meta}


def _resource(obj):
    group = obj["apiVersion"].rpartition("/")[0]
    return {"group": group, "kind": obj["kind"], "name": obj["metadata"]["name"]}
