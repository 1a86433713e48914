"""A stand-in for the Hierarchical Namespace Controller, as of commit edf6ade7.

It propagates only Roles, and only from a namespace's parent.
"""

import copy

from sandbox import manifests as m
from sandbox.objects import is_terminating, key_of, ref

GROUP = "hnc.x-k8s.io"
ANCHOR, HIERARCHY, CONFIG = (
    f"{GROUP}/v1alpha2/{kind}"
    for kind in ("SubnamespaceAnchor", "HierarchyConfiguration", "HNCConfiguration")
)
HAS_SUBNAMESPACE = f"{GROUP}/hasSubnamespace"
SUBNAMESPACE_OF = f"{GROUP}/subnamespace-of"
INHERITED_FROM = f"{GROUP}/inherited-from"
INCLUDED = f"{GROUP}/included-namespace"
SERVICE = "hnc-webhook-service"
WEBHOOKS = "hnc-validating-webhook-configuration"


def own_manifest(home):
    """An installation in a namespace that exists already."""
    service = m.service(SERVICE, home, app="hnc-controller-manager")
    guarded = "subnamespaceanchors hncconfigurations roles"
    return [
        m.crd(GROUP, "SubnamespaceAnchor", versions=["v1alpha2"]),
        m.crd(GROUP, "HierarchyConfiguration", versions=["v1alpha2"]),
        m.crd(GROUP, "HNCConfiguration", namespaced=False, versions=["v1alpha2"]),
        *m.rbac("hnc", home, [m.rule("*", "*", "*")]),
        m.deployment("hnc-controller-manager", home, account="hnc"),
        service,
        m.webhook_configuration(WEBHOOKS, m.client_config(service), "*", guarded),
    ]


class Hnc:
    def __init__(self, cluster, manifest):
        self._cluster = cluster
        objects = {key_of(obj).name: obj for obj in copy.deepcopy(manifest)}
        self.deployment = objects["hnc-controller-manager"]
        self._home = key_of(self.deployment).namespace
        self.config = m.obj(CONFIG, "config")
        service, webhooks = objects[SERVICE], objects[WEBHOOKS]
        service["spec"]["ports"][0]["port"] = 8443  # 443 takes root.
        cluster.apply([obj for obj in manifest if key_of(obj).name not in (WEBHOOKS, SERVICE)])
        cluster.apply(service)
        self.controller = cluster.controller(self.deployment, "manager")
        self.controller.watch(ANCHOR, self._reconcile_anchor)
        self.controller.every(0.2, self._reconcile_hierarchy).start()
        cluster.wait_ready(self.deployment)
        cluster.wait_until(lambda: cluster.get(self.config), "the HNCConfiguration")
        server = cluster.admission_webhook(service, self.deployment, self._validate)
        for webhook in webhooks["webhooks"]:
            webhook["clientConfig"] = server.client_config
        cluster.apply(webhooks)
        cluster.wait_until(lambda: "forbidden" in str(cluster.delete_error(self.config)))

    def add_subnamespace(self, parent, suffix):
        """Returns its name, once it holds its parent's Roles."""
        cluster, name = self._cluster, self._cluster.name(suffix)
        anchor = cluster.apply(m.obj(ANCHOR, name, parent))
        cluster.wait_finalizer(anchor, GROUP)
        cluster.wait_finalizer(ref(HIERARCHY, "hierarchy", parent), HAS_SUBNAMESPACE)
        self._await_copies(parent, name)
        return name

    def adopt(self, parent, child):
        self._cluster.apply(m.obj(HIERARCHY, "hierarchy", child, spec={"parent": parent}))
        self._await_copies(parent, child)

    def _await_copies(self, parent, child):
        cluster = self._cluster
        cluster.wait_until(lambda: cluster.get(ref(HIERARCHY, "hierarchy", child)))
        cluster.wait_until(lambda: len(cluster.list("Role", child)) == len(_roles(cluster, parent)))

    def _validate(self, request):
        if request["operation"] != "DELETE":
            return None
        if request["kind"]["kind"] == "HNCConfiguration":
            return "deleting the 'config' object is forbidden"
        copied = INHERITED_FROM in request["oldObject"]["metadata"].get("labels", {})
        if copied and request["userInfo"]["username"] != self.controller.user:
            home = self._cluster.get(m.namespace(request["namespace"]))
            return None if is_terminating(home) else "cannot delete a propagated object"
        if request["kind"]["kind"] == "SubnamespaceAnchor":
            name = request["oldObject"]["metadata"]["name"]
            if not _may_delete(self._cluster, name):
                return f"{name} is not a leaf and doesn't allow cascading deletion"
        return None

    def _reconcile_anchor(self, hnc, anchor):
        _, _, parent, name = key_of(anchor)
        child = hnc.get(m.namespace(name))
        if not is_terminating(anchor):
            hnc.add_finalizer(anchor, GROUP)
            if not child:
                hnc.apply(m.namespace(name, annotations={SUBNAMESPACE_OF: parent}))
            return None
        if child and is_terminating(child):
            return 0.2
        if child and not _is_going(hnc, "subnamespaceanchors") and _may_delete(hnc, name):
            hnc.delete(child)
            return 0.2
        return hnc.remove_finalizer(anchor, GROUP)

    def _reconcile_hierarchy(self, hnc):
        if not hnc.get(self.config) and not _is_going(hnc, "hncconfigurations"):
            hnc.apply(self.config)
        for namespace in hnc.list("Namespace"):
            if key_of(namespace).name.startswith(self._cluster.prefix):
                self._reconcile_namespace(hnc, namespace)

    def _reconcile_namespace(self, hnc, namespace):
        name, anchors = key_of(namespace).name, hnc.list(ANCHOR, key_of(namespace).name)
        hierarchy = hnc.get(ref(HIERARCHY, "hierarchy", name))
        if hierarchy:
            alone = is_terminating(hierarchy) and not is_terminating(namespace)
            if alone or not anchors:
                hnc.remove_finalizer(hierarchy, HAS_SUBNAMESPACE)
            elif not is_terminating(hierarchy):
                hnc.add_finalizer(hierarchy, HAS_SUBNAMESPACE)
        if is_terminating(namespace) or _is_going(hnc, "hierarchyconfigurations"):
            return
        if INCLUDED not in namespace["metadata"]["labels"] and name != self._home:
            hnc.patch(namespace, {"metadata": {"labels": {INCLUDED: "true"}}})
        owner = namespace["metadata"].get("annotations", {}).get(SUBNAMESPACE_OF)
        if not hierarchy and (owner or anchors):
            hnc.apply(m.obj(HIERARCHY, "hierarchy", name, spec={"parent": owner} if owner else {}))
        parent = owner or (hierarchy or {}).get("spec", {}).get("parent")
        wanted = _roles(hnc, parent) if parent else set()
        copies = hnc.list("Role", name, labels=INHERITED_FROM)
        for stale in (role for role in copies if key_of(role).name not in wanted):
            hnc.delete(stale)
        for missing in wanted - {key_of(role).name for role in copies}:
            hnc.apply(m.role(missing, [], name, labels={INHERITED_FROM: parent}))


def _roles(client, namespace):
    return {key_of(role).name for role in client.list("Role", namespace)}


def _is_going(hnc, plural):
    crd = hnc.get(ref("CustomResourceDefinition", f"{plural}.{GROUP}"))
    return not crd or is_terminating(crd)


def _may_delete(client, name):
    """Whether a subnamespace is a leaf, or it or an ancestor allows cascading deletion."""
    specs = {key_of(obj).namespace: obj.get("spec", {}) for obj in client.list(HIERARCHY)}
    if not any(spec.get("parent") == name for spec in specs.values()):
        return True
    while name in specs and not specs[name].get("allowCascadingDeletion"):
        name = specs[name].get("parent")
    return name in specs
