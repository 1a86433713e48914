# yaml-language-server: $schema=recipe.schema.json
format: 1
name: rook-ceph
summary: Removes Rook once no volume is in use, and leaves Ceph's data on the disks.
upstream: rook/rook v1.20.6

match:
  - &resources {kind: "*.ceph.rook.io"}
  - &operator {kind: Deployment, name: rook-ceph-operator}
  - &crds {kind: CustomResourceDefinition, name: "*.ceph.rook.io"}
  - &claims {kind: ObjectBucketClaim.objectbucket.io, labels: {bucket-provisioner: "*ceph.rook*"}}

# Not the CRDs of objectbucket.io, which other provisioners share.
select:
  - *crds
  - {kind: "*.ceph.rook.io", unless: [{kind: "*", owner: "*"}]}
  - {kind: ConfigMap, name: rook-ceph-operator-config}
  - kind: "*"
    labels: {app.kubernetes.io/part-of: rook-ceph-operator}
    unless: [{kind: "*", owner: "*"}, {kind: Endpoints}]

preserve:
  refuse:
    - &in-use
      why: Ceph's volumes are in use. Remove their Pods, claims and volumes first.
      when: [&clusters {kind: CephCluster.ceph.rook.io}, *operator, *crds]
      objects:
        - <<: &volumes {kind: PersistentVolume, fields: {spec.csi.driver: "*.*.csi.ceph.com"}}
          among: staying
      risk: in-use
  keep:
    - why: Ceph's identity and keys, needed to bring the data back
      when: &product [*operator, *crds]
      unless: &staying [{<<: *operator, among: staying}]
      objects:
        - {kind: Secret, name: rook-ceph-mon, among: plan}
        - {kind: ConfigMap, name: rook-ceph-mon-endpoints, among: plan}
  destroys:
    - &deleted
      why: the operator deletes the Ceph pools, buckets, data or keys behind them.
      when: *staying
      objects: &data
        - *clusters
        - {kind: CephBlockPool.ceph.rook.io}
        - {kind: CephBlockPoolRadosNamespace.ceph.rook.io}
        - {kind: CephFilesystemSubVolumeGroup.ceph.rook.io}
        - kind: CephFilesystem.ceph.rook.io
          unless: [{kind: "*", fields: {spec.preserveFilesystemOnDelete: true}}]
        - {kind: CephObjectStore.ceph.rook.io, unless: &pools-kept [{kind: "*", fields: {spec.preservePoolsOnDelete: true}}]}
        - {kind: CephObjectZone.ceph.rook.io, unless: *pools-kept}
        - *claims
    # An operator that comes back would carry the deletion out.
    - {<<: *deleted, when: [], unless: [*operator, *crds, {<<: *operator, among: staying}]}
  steps:
    - &volumes-first
      do: delete
      why: while Ceph still serves it
      when: [*clusters]
      objects: [*volumes]
    - do: stop
      why: it deletes a pool's data along with its object
      unless: *staying
      objects: [*operator]
    - do: release
      why: its cleanup is not wanted
      when: *product
      unless: *staying
      objects: [*resources]
      finalizers: ["*.ceph.rook.io"]
    - do: release
      why: its bucket is to stay
      when: *product
      unless: *staying
      # A claim, its ObjectBucket, its Secret and its ConfigMap.
      objects: [&buckets {<<: *claims, kind: "*"}]
      finalizers: [objectbucket.io/finalizer]
    - do: release
      why: nothing will be left to clear it
      when: [*clusters]
      unless: [{<<: *operator, among: staying}, {<<: *clusters, among: staying}]
      objects:
        - {kind: Secret, name: rook-ceph-mon, finalizer: ceph.rook.io/disaster-protection, among: staying}
        - {kind: ConfigMap, name: rook-ceph-mon-endpoints, finalizer: ceph.rook.io/disaster-protection, among: staying}
      finalizers: [ceph.rook.io/disaster-protection]
    - do: delete
      why: once the operator is out of the way
      when: *product
      unless: *staying
      objects: [*resources, *buckets]
    - do: delete
      why: once nothing is left for it to finalize
      objects: [*operator]

destroy:
  refuse: [*in-use]
  destroys:
    - why: Rook deletes the pools, and with a CephCluster wipes its disks and host directories.
      objects: *data
  steps:
    - *volumes-first
    - do: delete
      why: an object store waits for its buckets
      objects: [*claims]
      servedBy: [*operator]
    - do: delete
      why: a CephCluster waits for these
      when: [*clusters]
      objects: [{<<: *resources, unless: [*clusters]}]
      servedBy: [*operator]
    - do: patch
      why: Rook's confirmation for wiping the disks
      objects: [*clusters]
      merge: {spec: {cleanupPolicy: {confirmation: yes-really-destroy-data}}}
    - do: delete
      why: once the wipe is confirmed
      objects: [*clusters]
      servedBy: [*operator]
    # The operator looks every 5 s for the daemons to be gone, and only then starts the Jobs.
    - do: wait
      why: the wipe runs after the CephCluster has gone
      when: [*clusters, *operator]
      untilNone:
        - {kind: Pod, labels: {rook_cluster: "*", ceph_daemon_type: "*"}, among: plan}
        - {kind: Job, labels: {app: rook-ceph-cleanup}, fields: {status.succeeded: null}}
      quietFor: 10
      servedBy: [*operator]
    - do: delete
      why: the wipe needs it
      objects:
        - *crds
        - {kind: "*", name: rook-ceph-default}
        - {kind: ConfigMap, name: rook-ceph-operator-config}
        - {kind: Namespace}
