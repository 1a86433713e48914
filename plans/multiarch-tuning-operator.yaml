# yaml-language-server: $schema=recipe.schema.json
format: 1
name: multiarch-tuning-operator
summary: Removes the Multiarch Tuning Operator, and leaves no Pod gated.
upstream: outrigger-project/multiarch-tuning-operator 21943765

match:
  - &operand {kind: ClusterPodPlacementConfig.multiarch.openshift.io}
  - &operator {kind: Deployment, name: multiarch-tuning-operator-controller-manager}
  - &ungater {kind: Deployment, name: pod-placement-controller, owner: ClusterPodPlacementConfig}

select:
  - {kind: CustomResourceDefinition, name: "*.multiarch.openshift.io"}
  - {kind: "*.multiarch.openshift.io"}
  - {kind: Namespace, name: openshift-multiarch-tuning-operator}
  - {kind: "*", namespace: openshift-multiarch-tuning-operator, name: multiarch-tuning-operator-*}
  - {kind: ClusterRole*.rbac.authorization.k8s.io, name: multiarch-tuning-operator-*}

preserve:
  refuse:
    - why: the operator holds its operand while any PodPlacementConfig exists. Name them too.
      when: [*operand]
      objects: [{kind: PodPlacementConfig.multiarch.openshift.io, among: staying}]
    - why: only its deletion releases pod-placement-controller. Name it too.
      when: [*ungater]
      objects: [{<<: *operand, among: staying}]
  steps:
    - do: delete
      why: the operator guards its operand against these
      when: [*operand]
      objects: [{kind: PodPlacementConfig.multiarch.openshift.io}]
    # A live operator stops the gating and waits by itself. Without it, the next two steps do.
    - do: stop
      why: no more Pods may be gated
      when: [*operand]
      unless: &operator-ready [{<<: *operator, among: cluster, fields: {status.readyReplicas: "*"}}]
      objects: [{kind: Deployment, name: pod-placement-web-hook, owner: ClusterPodPlacementConfig}]
    - &ungated
      do: wait
      why: a gated Pod is never scheduled once its controller has gone
      when: [*operand]
      unless: *operator-ready
      untilNone:
        - {kind: Pod, fields: {spec.schedulingGates.name: multiarch.openshift.io/scheduling-gate}}
      servedBy: [*ungater]
    - do: delete
      why: after the PodPlacementConfigs
      objects: [*operand]
      servedBy: [*operator]
    - {<<: *ungated, unless: []}
    - do: delete
      why: after the last gated Pod
      when: [*operand]
      objects: [*operator]
