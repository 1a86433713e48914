# yaml-language-server: $schema=recipe.schema.json
format: 1
name: olm-v1
summary: Removes OLM v1 after its extensions, and each extension after its instances.
upstream: operator-framework/operator-controller v1.11.0, and v1.3.0 for --cascade=orphan

# An extension owns its CRDs, so their instances go before it, while its operator runs.
# With --cascade=orphan, a fence stops v1.3 from writing its owner references back.
match:
  - &extensions {kind: ClusterExtension.olm.operatorframework.io}
  - &controller {kind: Deployment, name: operator-controller-controller-manager}
  - &crd {kind: CustomResourceDefinition, name: clusterextensions.olm.operatorframework.io}

select:
  - {kind: CustomResourceDefinition, name: "*.olm.operatorframework.io"}
  - kind: "*"
    labels: {app.kubernetes.io/part-of: olm}
    unless: [{kind: "*", owner: "*"}, {kind: Endpoints}]
  - &catalogs {kind: ClusterCatalog.olm.operatorframework.io}

preserve:
  also:
    - why: an earlier run cut them loose
      when: [*crd]
      objects: [&trail {kind: "*", labels: {teardown/olm-v1: detached}}]
  detach:
    - why: the collector would take an operator's account while its Pods are still stopping
      when: [*crd]
      objects: &parts
        - &account {kind: ServiceAccount, owner: "*.olm.operatorframework.io"}
        - {<<: *account, kind: "*.rbac.authorization.k8s.io"}
  steps:
    - do: patch
      why: so that a rerun finds them once their extension has gone
      when: [*crd]
      objects: *parts
      merge: {metadata: {labels: {teardown/olm-v1: detached}}}
    - do: delete
      why: operator-controller releases each one
      objects: [*extensions]
      servedBy: [*controller]
    - do: delete
      why: once no extension resolves against it
      objects: [*catalogs]
      servedBy: [{kind: Deployment, name: catalogd-controller-manager}]
    - do: delete
      why: its extension has gone
      when: [*crd]
      objects: [*trail, *account, {<<: *account, kind: "*.rbac.authorization.k8s.io"}]
    - do: delete
      why: until then, it leads a rerun to what was cut loose
      objects: [*crd]
