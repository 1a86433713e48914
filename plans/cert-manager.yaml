# yaml-language-server: $schema=recipe.schema.json
format: 1
name: cert-manager
summary: Removes cert-manager, and leaves the Secrets that it issued.
upstream: cert-manager/cert-manager v1.21.1

# A Certificate alone is no match: its Secret follows it only where the user has set that up.
match:
  - &crd {kind: CustomResourceDefinition, name: certificates.cert-manager.io}
  - &controller
    kind: Deployment
    labels: {app.kubernetes.io/name: cert-manager, app.kubernetes.io/component: controller}
  # A chart alias or nameOverride changes the name label.
  - &renamed
    kind: Deployment
    labels: {app.kubernetes.io/component: controller}
    fields: {spec.template.spec.containers.image: "*cert-manager-controller*"}
  - {kind: Namespace, name: cert-manager}

# Not the namespace, which holds the keys of ClusterIssuers.
select:
  - {kind: CustomResourceDefinition, name: "*.cert-manager.io", labels: {app.kubernetes.io/name: cert-manager}}
  - kind: "*"
    labels: {app.kubernetes.io/instance: cert-manager}
    unless: [{kind: "*", owner: "*"}, {kind: Endpoints}, {kind: Namespace}]

preserve:
  keep:
    - why: an issued certificate
      objects:
        - {kind: Secret, annotations: {cert-manager.io/certificate-name: "*"}, among: plan}
  steps:
    # With --enable-certificate-owner-ref, a Certificate that is made again adopts its Secret again.
    - &crd-first
      do: delete
      why: so that no Ingress or Gateway gets its Certificate back
      objects: [*crd]
      beforeInstances: true
    - do: stop
      why: so that no Ingress or Gateway gets its Certificate back
      when: &remade [{kind: Certificate.cert-manager.io, owner: "*"}]
      unless: [*crd]
      objects: [*controller, *renamed]
    - do: release
      why: its controller has stopped
      when: *remade
      unless: [*crd, {<<: *controller, among: staying}, {<<: *renamed, among: staying}]
      objects: [{kind: Challenge.acme.cert-manager.io}]
      finalizers: [acme.cert-manager.io/finalizer, finalizer.acme.cert-manager.io]
    - do: delete
      why: once nothing can make it again
      when: *remade
      unless: [*crd]
      objects: [{kind: Certificate.cert-manager.io}]

destroy:
  also:
    - why: issued certificates
      when: [*crd]
      objects: &issued [{kind: Secret, annotations: {cert-manager.io/certificate-name: "*"}}]
  destroys:
    - why: they hold issued certificates and their private keys.
      objects: *issued
  steps:
    - *crd-first
    - do: delete
      why: once nothing can issue it again
      when: [*crd]
      objects: *issued
