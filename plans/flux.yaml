# yaml-language-server: $schema=recipe.schema.json
format: 1
name: flux
summary: Removes Flux, and leaves running what it deployed.
upstream: fluxcd/flux2 v2.9.4

match:
  - &kustomizations {kind: Kustomization.kustomize.toolkit.fluxcd.io}
  - &releases {kind: HelmRelease.helm.toolkit.fluxcd.io}
  - &controllers {kind: Deployment, name: "*-controller*", labels: {app.kubernetes.io/part-of: flux}}

select:
  - kind: "*"
    labels: {app.kubernetes.io/part-of: flux}
    unless: [{kind: "*", owner: "*"}, {kind: Endpoints}]

preserve:
  destroys:
    - &pruned
      why: deleting a Kustomization prunes what it applied. Set its spec.suspend to prevent that.
      unless: &product
        - &kustomize-controller {<<: *controllers, name: "kustomize-controller*"}
        - &helm-controller {<<: *controllers, name: "helm-controller*"}
        - {kind: CustomResourceDefinition, name: kustomizations.kustomize.toolkit.fluxcd.io}
        - {kind: CustomResourceDefinition, name: helmreleases.helm.toolkit.fluxcd.io}
      objects:
        - <<: *kustomizations
          finalizer: finalizers.fluxcd.io
          fields: {status.inventory.entries.id: "*"}
          unless:
            - {<<: *kustomizations, fields: {spec.suspend: true}}
            - {<<: *kustomizations, fields: {spec.deletionPolicy: Orphan}}
            - {<<: *kustomizations, fields: {spec.deletionPolicy: MirrorPrune, spec.prune: false}}
            - {<<: *kustomizations, fields: {spec.deletionPolicy: null, spec.prune: false}}
      inventory: status.inventory.entries.id
    - &uninstalled
      why: deleting a HelmRelease uninstalls its release. Set its spec.suspend to prevent that.
      unless: *product
      objects:
        - <<: *releases
          finalizer: finalizers.fluxcd.io
          unless: [{<<: *releases, fields: {spec.suspend: true}}]
      inventory: status.inventory.entries.id
  steps:
    - do: stop
      why: so that nothing is pruned, and no suspension is undone
      when: *product
      objects: [*controllers]
    # This also disarms a controller that stays, or that someone restores later.
    - do: patch
      why: a suspended object is deleted without its contents
      when: *product
      objects: [*kustomizations, *releases]
      merge: {spec: {suspend: true}}
    - do: release
      why: its cleanup is not wanted
      when: *product
      objects: [{kind: "*.fluxcd.io"}]
      finalizers: [finalizers.fluxcd.io]
    - do: delete
      why: once nothing is left for it to finalize
      when: *product
      objects: [*controllers]

destroy:
  destroys:
    - {<<: *pruned, unless: []}
    - {<<: *uninstalled, unless: []}
  steps:
    - do: patch
      why: it would prune Flux itself halfway through
      when: *product
      objects:
        - <<: *kustomizations
          fields: {status.inventory.entries.id: "*_kustomize-controller_apps_Deployment"}
      merge: {spec: {suspend: true}}
    - do: delete
      why: Flux prunes what it applied
      when: *product
      objects: [*kustomizations]
      servedBy: [*kustomize-controller]
    - do: delete
      why: once no Kustomization can apply it again
      when: *product
      objects: [*releases]
      servedBy: [*helm-controller]
