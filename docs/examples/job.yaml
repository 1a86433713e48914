# Removes the application `shop` from the namespace that this file is applied to:
#   kubectl apply -n NAMESPACE -f job.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: teardown
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: teardown
rules:
  # Any kind may carry the label, or depend on what does. This includes reading Secrets.
  - apiGroups: ["*"]
    resources: ["*"]
    verbs: [get, list, watch]
  # What the application consists of. A plan that needs more is refused, and says what.
  # `patch` is for labelling dependents, so that a second run still finds them.
  - apiGroups: [""]
    resources: [configmaps, persistentvolumeclaims, pods, secrets, serviceaccounts, services]
    verbs: [delete, patch]
  - apiGroups: [apps]
    resources: [daemonsets, deployments, replicasets, statefulsets]
    verbs: [delete, patch]
  - apiGroups: [networking.k8s.io]
    resources: [ingresses]
    verbs: [delete, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: teardown
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: teardown
subjects:
  - kind: ServiceAccount
    name: teardown
---
apiVersion: batch/v1
kind: Job
metadata:
  name: teardown
spec:
  # A second run carries on from where the first stopped, but bad input and refusals stay so.
  backoffLimit: 2
  podFailurePolicy:
    rules:
      - action: FailJob
        onExitCodes: {operator: In, values: [2, 3]}
  ttlSecondsAfterFinished: 86400
  template:
    spec:
      serviceAccountName: teardown
      restartPolicy: Never
      securityContext:
        runAsNonRoot: true
        runAsUser: 65534
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: teardown
          image: registry.example.org/teardown # Your own: docs/ci.md shows how to build it.
          command: [teardown, apply, -l, app.kubernetes.io/part-of=shop, --yes, --timeout, 15m]
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
