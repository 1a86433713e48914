# yaml-language-server: $schema=recipe.schema.json
format: 1
name: crossplane
summary: Removes Crossplane and its packages, and leaves the cloud resources that it manages.
upstream: crossplane/crossplane v2.3.3, crossplane/crossplane-runtime v2.3.3

match:
  # Managed resources, composites and claims can be of any group.
  - {kind: "*.*", finalizer: "*.crossplane.io"}
  - &core {kind: Deployment, labels: {app: crossplane}}
  - &packages {kind: CustomResourceDefinition, name: "*.pkg.crossplane.io"}
  - &definitions {kind: CustomResourceDefinition, name: "*.apiextensions.crossplane.io"}

# Not the namespace, which holds credentials and connection Secrets.
select:
  - *packages
  - *definitions
  - {kind: CustomResourceDefinition, name: "*.ops.crossplane.io"}
  - {kind: CustomResourceDefinition, name: "*.protection.crossplane.io"}
  - kind: "*"
    labels: {app: "crossplane*", app.kubernetes.io/part-of: crossplane}
    unless: [{kind: "*", owner: "*"}, {kind: Endpoints}]

preserve:
  keep:
    - why: it may hold the connection details of a resource that stays
      when: &product [*core, *packages, *definitions]
      objects:
        - {kind: Secret, owner: "*.*", unless: [{kind: Secret, owner: "*.pkg.crossplane.io"}], among: plan}
    - why: a composition deployed it
      when: *product
      objects:
        - kind: "*"
          labels: {crossplane.io/composite: "*"}
          annotations: {crossplane.io/paused: null}
          unless: [{kind: "*", finalizer: "*.crossplane.io"}, {kind: "*.crossplane.io"}]
          among: plan
  destroys:
    - &external
      why: deleting a managed resource deletes the external resource behind it.
      unless: *product
      objects:
        - <<: &managed {kind: "*.*", finalizer: finalizer.managedresource.crossplane.io}
          fields: {spec.managementPolicies: Delete}
        - <<: *managed
          unless:
            - {kind: "*.*", fields: {spec.deletionPolicy: Orphan}}
            - {kind: "*.*", fields: {spec.managementPolicies: "[A-Z]*"}} # named actions, not `*`
    - &claimed
      why: deleting a claim deletes its composite, with the external resources behind that.
      unless: *product
      objects:
        - <<: &claims {kind: "*.*", finalizer: finalizer.apiextensions.crossplane.io}
          fields: {spec.resourceRef: "*"}
      inventory: spec.resourceRef
  steps:
    # Unlike the two deletion policies, pausing works for every version and scope of resource.
    - do: patch
      why: a paused resource is neither reconciled nor deleted externally
      when: *product
      objects: &resources
        - *managed
        - *claims
        - {kind: "*.*", finalizer: composite.apiextensions.crossplane.io}
      merge: {metadata: {annotations: {crossplane.io/paused: "true"}}}
    - do: release
      why: a paused resource never lets go by itself
      when: *product
      objects: *resources
      finalizers:
        - finalizer.managedresource.crossplane.io
        - finalizer.apiextensions.crossplane.io
        - composite.apiextensions.crossplane.io

destroy:
  destroys:
    - {<<: *external, unless: []}
    - {<<: *claimed, unless: []}
