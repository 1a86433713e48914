# yaml-language-server: $schema=recipe.schema.json
format: 1
name: hnc
summary: Removes HNC, and leaves the subnamespaces and propagated objects.
upstream: kubernetes-sigs/hierarchical-namespaces edf6ade7, after v1.1.0

match:
  - &crds {kind: CustomResourceDefinition, name: "*.hnc.x-k8s.io"}
  - {kind: "*.hnc.x-k8s.io"}
  - &manager {kind: Deployment, name: "*hnc*controller-manager*"}

select:
  - *crds
  - {kind: Namespace, name: hnc-system}
  - {kind: "*", namespace: hnc-system, name: "hnc-*"}
  - {kind: ClusterRole, name: hnc-admin}
  - {kind: ClusterRole, name: hnc-admin-role}
  - {kind: ClusterRole, name: hnc-edit}
  - {kind: ClusterRole, name: hnc-view}
  - {kind: ClusterRole*.rbac.authorization.k8s.io, name: hnc-manager-role*}
  - {kind: ClusterRole*.rbac.authorization.k8s.io, name: hnc-resourcelist}

preserve:
  destroys:
    - why: HNC deletes an anchor's subnamespace, with all that is in it or below it.
      objects: &anchors [{kind: SubnamespaceAnchor.hnc.x-k8s.io}]
      namesake: Namespace
      unless: &anchor-crd [{kind: CustomResourceDefinition, name: subnamespaceanchors.hnc.x-k8s.io}]
    - &parent-link
      why: without the link to its parent, a namespace loses the objects that it inherited.
      objects: [{kind: HierarchyConfiguration.hnc.x-k8s.io, fields: {spec.parent: "?*"}}]
      unless: [{kind: CustomResourceDefinition, name: hierarchyconfigurations.hnc.x-k8s.io}]
  steps:
    - do: delete
      why: HNC deletes each subnamespace before it lets the anchor go
      objects: *anchors
      unless: *anchor-crd
      servedBy: &controller [*manager]
    - &namespaces-first
      do: delete
      why: after its anchors
      objects: [{kind: Namespace, labels: {hnc.x-k8s.io/included-namespace: "true"}}]
      unless: [*crds]
    - &with-namespaces
      do: delete
      why: HNC guards or rebuilds these until their namespace is being deleted
      objects:
        - {kind: HierarchyConfiguration.hnc.x-k8s.io}
        - {kind: "*", labels: {hnc.x-k8s.io/inherited-from: "*"}}
      unless: [*crds]
    - &crds-first
      do: delete
      why: HNC lets go of what it manages only when it sees its CRDs being deleted
      objects: [*crds]
      beforeInstances: true
      servedBy: *controller

destroy:
  destroys:
    - why: HNC deletes an anchor's subnamespace, with all that is in it or below it.
      objects: *anchors
      namesake: Namespace
    - *parent-link
  steps:
    - do: patch
      why: HNC guards a subnamespace that has children
      when: *anchor-crd
      objects: [{kind: HierarchyConfiguration.hnc.x-k8s.io, finalizer: hnc.x-k8s.io/hasSubnamespace}]
      merge: {spec: {allowCascadingDeletion: true}}
    - do: delete
      why: HNC deletes each subnamespace before it lets the anchor go
      objects: *anchors
      servedBy: *controller
    - *namespaces-first
    - *with-namespaces
    # HNC rebuilds its singletons for as long as their CRDs stand.
    - <<: *crds-first
      why: after the subnamespaces
      objects:
        - {<<: *crds, unless: *anchor-crd}
