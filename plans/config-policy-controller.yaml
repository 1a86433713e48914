# yaml-language-server: $schema=recipe.schema.json
format: 1
name: config-policy-controller
summary: Removes Open Cluster Management's policy controller, and prunes nothing.
upstream: open-cluster-management-io/config-policy-controller ecf24b40, after v0.19.0

match:
  - &leaving {kind: Deployment, name: config-policy-controller, among: plan}
  - &crd {kind: CustomResourceDefinition, name: configurationpolicies.policy.open-cluster-management.io}
  - &policies {kind: ConfigurationPolicy.policy.open-cluster-management.io}

# The namespace is shared with other add-ons, and hosted controllers live elsewhere.
select:
  - *crd
  - {kind: CustomResourceDefinition, name: operatorpolicies.policy.open-cluster-management.io}
  - {kind: "*", namespace: open-cluster-management-agent-addon, name: config-policy-controller}
  - {kind: ClusterRole*.rbac.authorization.k8s.io, name: config-policy-controller*}

preserve:
  destroys:
    - &pruning
      why: a pruning policy deletes what it enforces (with DeleteIfCreated, what it created).
      inventory: status.relatedObjects.object
      objects:
        - <<: *policies
          fields:
            spec.remediationAction: "[Ee]nforce"
            spec.pruneObjectBehavior: DeleteAll
            status.relatedObjects.object: "*"
        - <<: *policies
          fields:
            spec.remediationAction: "[Ee]nforce"
            spec.pruneObjectBehavior: DeleteIfCreated
            status.relatedObjects.properties.createdByPolicy: true
      unless: [*leaving, *crd]
  steps:
    - &uninstall-mode
      do: patch
      why: in uninstall mode, the controller drops its finalizer and prunes nothing
      objects: [*leaving]
      # Before v0.15.0, no other value counts.
      merge: {metadata: {annotations: {policy.open-cluster-management.io/uninstalling: "true"}}}
    - &wake
      do: wait
      why: an idle policy notices uninstall mode only when it is woken
      when: [*leaving]
      untilNone:
        - &held {<<: *policies, finalizer: policy.open-cluster-management.io/delete-related-objects}
      nudge: policy.open-cluster-management.io/uninstalling
      servedBy: [*leaving]
      namespacesFromEnv: WATCH_NAMESPACE
    # Only a controller that is not hosted serves this namespace, so another may own it.
    - &wake-shared
      <<: *wake
      unless: [{<<: *leaving, among: staying}]
      untilNone: [{<<: *held, namespace: open-cluster-management-policies}]
      namespacesFromEnv: null
    # For the policies of a controller that stays, or that is down and may come back.
    - do: patch
      why: a policy that does not prune leaves what it enforces
      when: [*leaving, *crd]
      objects: [*held]
      merge: {spec: {pruneObjectBehavior: None}}
    - do: delete
      why: the controller prunes nothing while its CRD is being deleted
      objects: [*crd]
      beforeInstances: true
      servedBy: &any-controller [{<<: *leaving, among: cluster}]
    - &delete-policies
      do: delete
      why: the controller has to let go of each policy
      objects: [*policies]
      unless: [*crd]
      servedBy: *any-controller

destroy:
  destroys:
    - {<<: *pruning, unless: []}
  steps:
    - {<<: *delete-policies, unless: []}
    # The policies that stay still have to lose their finalizer.
    - *uninstall-mode
    - *wake
    - *wake-shared
