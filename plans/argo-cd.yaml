# yaml-language-server: $schema=recipe.schema.json
format: 1
name: argo-cd
summary: Removes Argo CD, and leaves running what it deployed.
upstream: argoproj/argo-cd v3.5.1

match:
  - &applications {kind: Application.argoproj.io}
  - &stateful
    kind: StatefulSet
    name: "*application-controller*"
    labels: {app.kubernetes.io/part-of: argocd}
  - &sharded {<<: *stateful, kind: Deployment}
  - &crd {kind: CustomResourceDefinition, name: applications.argoproj.io}

select:
  - kind: "*"
    labels: {app.kubernetes.io/part-of: argocd}
    unless: [{kind: "*", owner: "*"}, {kind: Endpoints}]

preserve:
  refuse:
    - &rival
      why: >-
        it stays, and can put the cascading finalizer back on an Application as that is deleted.
        Remove it in the same run.
      when: [*applications]
      unless: [{<<: *crd, among: staying}]
      objects: [{<<: *stateful, among: staying}, {<<: *sharded, among: staying}]
      risk: managed-data
    # The CRDs stay, and --instances takes the Applications of another Argo CD too.
    - {<<: *rival, when: [*stateful, *sharded], unless: [*crd, {<<: *applications, among: staying}]}
  destroys:
    - &cascade
      why: >-
        deleting an Application with the resources finalizer deletes what it deployed.
        Remove that finalizer to prevent it.
      unless: &product [*stateful, *sharded, *crd]
      objects: [{<<: *applications, finalizer: "resources-finalizer.argocd.argoproj.io*"}]
      inventory: status.resources
  steps:
    - do: patch
      why: it would start Argo CD's controller again
      when: *product
      objects:
        - <<: *applications
          fields: {status.resources.name: "*application-controller", spec.syncPolicy.automated: "*"}
      merge: {spec: {syncPolicy: {automated: null}}}
    - do: delete
      why: its operator would start it again
      when: *product
      objects:
        - &operated {<<: *stateful, owner: ArgoCD.argoproj.io}
        - {<<: *operated, kind: Deployment, name: "*application*-controller*"}
    - do: stop
      why: both controllers add finalizers, and one acts on them
      when: *product
      objects:
        - &own-stateful {<<: *stateful, unless: [{kind: "*", owner: ArgoCD.argoproj.io}]}
        - &own-sharded {<<: *own-stateful, kind: Deployment}
        - {<<: *own-sharded, name: "*applicationset-controller*"}
    - do: release
      why: they would delete what was deployed, or run its delete hooks
      when: *product
      objects: [*applications, &sets {kind: ApplicationSet.argoproj.io}, &projects {kind: AppProject.argoproj.io}]
      finalizers: &finalizers ["*-finalizer.argocd.argoproj.io*"]
    - do: delete
      why: once nothing is left for it to finalize
      when: *product
      objects: [*own-stateful, *own-sharded]

destroy:
  destroys:
    - {<<: *cascade, unless: []}
  steps:
    - do: release
      why: it would delete Argo CD itself halfway through
      when: *product
      objects: [{<<: *applications, fields: {status.resources.name: "*argocd-application-controller"}}]
      finalizers: *finalizers
    - do: delete
      why: Argo CD deletes what it deployed
      when: *product
      objects: [*sets, *applications]
      servedBy: [*stateful, *sharded]
    # Finalizing reads the project, the cluster credentials, the settings and the cache.
    - do: delete
      why: Applications need it until they are gone
      when: *product
      objects:
        - *projects
        - {kind: Secret, labels: {argocd.argoproj.io/secret-type: "*"}}
        - &part {kind: Deployment, labels: {app.kubernetes.io/part-of: argocd}}
        - {<<: *part, kind: Service}
        - {<<: *part, kind: ConfigMap}
        - {<<: *part, kind: Secret}
