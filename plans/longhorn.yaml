# yaml-language-server: $schema=recipe.schema.json
format: 1
name: longhorn
summary: Removes Longhorn once no volume is in use. Volumes are erased, with consent; remote backups stay.
upstream: longhorn/longhorn-manager v1.12.1

match:
  - {kind: "*.longhorn.io"}
  - &manager {kind: DaemonSet, name: longhorn-manager}
  - &crds {kind: CustomResourceDefinition, name: "*.longhorn.io"}

select:
  - *crds
  - {kind: "*.longhorn.io", unless: &dependents [{kind: "*", owner: "*"}]}
  - kind: "*"
    labels: {app.kubernetes.io/name: longhorn}
    unless: [{kind: "*", owner: "*"}, {kind: Endpoints}]

# Longhorn has no uninstall that keeps volumes, so there is one route. It follows the order of
# the vendor's uninstaller.
preserve:
  also:
    - why: Longhorn makes these at run time
      when: [*manager]
      objects: &driver
        - {kind: Deployment, labels: &own {longhorn.io/managed-by: longhorn-manager}, unless: *dependents}
        - {kind: DaemonSet, labels: *own, unless: *dependents}
        - {kind: CSIDriver, name: driver.longhorn.io}
        - {kind: ValidatingWebhookConfiguration, name: longhorn-webhook-validator}
        - {kind: MutatingWebhookConfiguration, name: longhorn-webhook-mutator}
  refuse:
    - why: Longhorn's volumes are in use. Remove their Pods and claims first.
      when: &product [*manager, *crds]
      objects:
        - {kind: Volume.longhorn.io, fields: {status.state: "attach*"}}
        - {kind: PersistentVolume, fields: {spec.csi.driver: driver.longhorn.io, status.phase: Bound}}
      risk: in-use
    - why: this is Longhorn's guard against uninstalling. With consent, the run sets it to true.
      when: [*manager]
      unless: &volumes-stay [{kind: Volume.longhorn.io, among: staying}]
      objects: &unconfirmed
        - &flag
          kind: Setting.longhorn.io
          name: deleting-confirmation-flag
          fields: {value: "false"}
          among: cluster
      risk: managed-data
    - why: deleting-confirmation-flag is on, so Longhorn's uninstall hook would erase these too.
      when: [{<<: *flag, fields: {value: "true"}}]
      unless: &manager-stays [{<<: *manager, among: staying}]
      objects: *volumes-stay
      risk: managed-data
  destroys:
    - why: Longhorn erases their data from every node.
      objects: &data [{kind: Volume.longhorn.io}, {kind: BackingImage.longhorn.io}]
    - why: deleting a backup's object deletes the backup from the remote store.
      unless: *product
      objects: &backups
        - {kind: Backup.longhorn.io, labels: &armed {longhorn.io/delete-custom-resource-only: null}}
        - {kind: BackupVolume.longhorn.io, labels: *armed}
        - {kind: BackupBackingImage.longhorn.io, labels: *armed}
        - {kind: SystemBackup.longhorn.io, labels: *armed}
  steps:
    - do: patch
      why: so that the remote backups stay
      when: *product
      objects: *backups
      merge: {metadata: {labels: {longhorn.io/delete-custom-resource-only: "true"}}}
    - do: patch
      why: Longhorn's uninstall hook fails without it
      when: [*manager]
      unless: *volumes-stay
      objects: *unconfirmed
      merge: {value: "true"}
    - do: hooks
      why: it needs the confirmation, and a running manager
      objects: [*manager]
    - do: delete
      why: the manager erases its data
      when: *product
      objects: *data
      servedBy: [*manager]
    - do: stop
      why: it makes its objects again, and its webhook denies their deletion
      when: [*manager]
      objects: [*manager, {kind: Deployment, name: longhorn-driver-deployer}]
    - do: delete
      why: once the manager has stopped
      when: [*manager]
      objects: *driver
    - do: release
      why: the manager has stopped
      when: *product
      unless: *manager-stays
      objects: [{kind: "*.longhorn.io", unless: *data}]
      finalizers: [longhorn.io]
    - do: delete
      why: once nothing is left for it to finalize
      objects: [*manager]
