# yaml-language-server: $schema=recipe.schema.json
format: 1
name: olm-v0
summary: Removes OLM v0 and the operators that it runs, and leaves their CRDs.
upstream: operator-framework/operator-lifecycle-manager v0.46.0

match:
  - &olm {kind: Deployment, name: olm-operator}
  - &crd {kind: CustomResourceDefinition, name: clusterserviceversions.operators.coreos.com}

select:
  - {kind: CustomResourceDefinition, name: "*.operators.coreos.com"}
  - {kind: "*.operators.coreos.com"}
  - {kind: Namespace, name: olm}
  - {kind: Namespace, name: operators}
  - {<<: *olm, namespace: olm}
  - {kind: Deployment, name: catalog-operator, namespace: olm}
  - {kind: ServiceAccount, name: olm-operator-serviceaccount, namespace: olm}
  - {kind: NetworkPolicy, namespace: olm}
  - {kind: NetworkPolicy, name: default-allow-all, namespace: operators}
  - {kind: ClusterRole, name: "system:controller:operator-lifecycle-manager"}
  - {kind: ClusterRole, name: "aggregate-olm-*"}
  - {kind: ClusterRoleBinding, name: olm-operator-binding-olm}
  - &trail
    kind: "*"
    labels: {teardown/olm-v0: detached}
    unless: &inheritors [{kind: Endpoints}, {kind: EndpointSlice}]

preserve:
  also:
    - why: OLM made them for its package server, and no manifest lists them
      when: [{kind: ClusterServiceVersion.operators.coreos.com, name: packageserver}]
      objects:
        - {kind: "*.k8s.io", labels: {olm.owner: packageserver}, unless: *inheritors}
        - &auth-reader {kind: RoleBinding, namespace: kube-system, name: packageserver-service-auth-reader}
    - why: OLM made them for what goes with its CRDs, and only labels say so
      when: [*crd]
      objects:
        - &cluster-roles {kind: ClusterRole, labels: {olm.owner.kind: ClusterServiceVersion}}
        - &cluster-bindings {<<: *cluster-roles, kind: ClusterRoleBinding}
        - &webhooks {<<: *cluster-roles, kind: "*WebhookConfiguration.admissionregistration.k8s.io"}
        - &api-services {<<: *cluster-roles, kind: APIService}
        - &group-roles {kind: ClusterRole, labels: {olm.owner.kind: OperatorGroup}}
        - &copies {kind: ClusterServiceVersion.operators.coreos.com, labels: {olm.copiedFrom: "*"}}
        - &views {kind: Operator.operators.coreos.com}
        - {kind: OLMConfig.operators.coreos.com}
    - why: an earlier run cut them loose
      objects: [*trail]
  detach:
    - why: the collector would take an operator's account while its Pods are still stopping
      objects: [&parts {kind: "*", owner: ClusterServiceVersion.operators.coreos.com}]
  steps:
    - do: patch
      why: so that a rerun finds them once their CSV has gone
      objects: [*parts, *auth-reader, *cluster-roles, *cluster-bindings, *webhooks, *api-services]
      merge: {metadata: {labels: {teardown/olm-v0: detached}}}
    - do: delete
      why: it would install its operator again
      objects: [{kind: Subscription.operators.coreos.com}]
    - do: patch
      why: a CSV's finalizer would delete them while its Pods are still stopping
      objects: [*cluster-roles, *cluster-bindings]
      merge: {metadata: {labels: {olm.owner: null}}}
    - do: delete
      why: OLM releases each one
      objects: [{kind: ClusterServiceVersion.operators.coreos.com, labels: {olm.copiedFrom: null}}]
      servedBy: [*olm]
    - do: delete
      why: its CSV would rebuild it
      objects:
        - *parts
        - *trail
        - *auth-reader
        - *cluster-roles
        - *cluster-bindings
        - *webhooks
        - *api-services
    - do: delete
      why: once no operator is left
      objects: [*olm, {kind: Deployment, name: catalog-operator}]
    - do: delete
      why: OLM would make them again
      objects: [*views, *copies, *group-roles, {kind: OLMConfig.operators.coreos.com}, *crd]
