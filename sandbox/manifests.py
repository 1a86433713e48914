"""Compact builders of manifests.

Each `**meta` takes `labels`, `annotations`, `finalizers` and `owners` (live objects, or the
results of `owner_reference`). Workloads also take the options of `pod_template`.
"""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import yaml

from sandbox import pod_status
from sandbox.objects import Kind, Obj, Objs, flatten, ref

_META = ("labels", "annotations", "finalizers", "owners")
_RBAC = "rbac.authorization.k8s.io"


def dump(*objs: Objs) -> str:
    # Dumping a copy through JSON keeps shared dicts from becoming YAML aliases.
    return yaml.safe_dump_all(json.loads(json.dumps(list(flatten(objs)))), sort_keys=False)


def write(path: Path, *objs: Objs) -> Path:
    path.write_text(dump(*objs))
    return path


def obj(kind: Kind, name: str, namespace: str | None = None, **fields: Any) -> Obj:
    """Any object, custom resources included: `obj(crd, "a", "ns", spec={...}, labels={...})`."""
    result = ref(kind, name, namespace)
    meta = _take_meta(fields)
    if owners := meta.pop("owners", None):
        meta["ownerReferences"] = [o if "uid" in o else owner_reference(o) for o in owners]
    result["metadata"] |= meta
    return result | fields


def _take_meta(options: Obj) -> Obj:
    return {name: value for name in _META if (value := options.pop(name, None))}


def owner_reference(live: Obj, *, controller: bool = False, block: bool = False) -> Obj:
    return {
        "apiVersion": live["apiVersion"],
        "kind": live["kind"],
        "name": live["metadata"]["name"],
        "uid": live["metadata"]["uid"],
        "controller": controller,
        "blockOwnerDeletion": block,
    }


def namespace(name: str, **meta: Any) -> Obj:
    return obj("Namespace", name, **meta)


def config_map(name: str, namespace: str, data: Obj | None = None, **meta: Any) -> Obj:
    return obj("ConfigMap", name, namespace, data=data or {}, **meta)


def secret(name: str, namespace: str, data: Obj | None = None, **meta: Any) -> Obj:
    return obj("Secret", name, namespace, stringData=data or {}, **meta)


def crd(
    group: str,
    kind: str,
    *,
    namespaced: bool = True,
    plural: str = "",
    versions: Sequence[str] = ("v1",),
    conversion: Obj | None = None,
    **meta: Any,
) -> Obj:
    """Accepts any fields. The first version is stored; `conversion` is a client config."""
    plural = plural or f"{kind.lower()}s"
    schema = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    spec: Obj = {
        "group": group,
        "scope": "Namespaced" if namespaced else "Cluster",
        "names": {"kind": kind, "plural": plural},
        "versions": [
            {
                "name": version,
                "served": True,
                "storage": version == versions[0],
                "schema": {"openAPIV3Schema": schema},
                "subresources": {"status": {}},
            }
            for version in versions
        ],
    }
    if conversion:
        webhook = {"clientConfig": conversion, "conversionReviewVersions": ["v1"]}
        spec["conversion"] = {"strategy": "Webhook", "webhook": webhook}
    return obj("CustomResourceDefinition", f"{plural}.{group}", spec=spec, **meta)


def pod_template(
    app: str,
    *,
    account: str = "default",
    shutdown: float = 0,
    grace: int = 30,
    crash: bool = False,
    pull_error: bool = False,
    exit_code: int = 0,
    exit_after: float = 0,
    log: str = "",
    secrets: Sequence[str] = (),
    config_maps: Sequence[str] = (),
    claims: Sequence[str] = (),
    spec: Mapping[str, Any] | None = None,
) -> Obj:
    """Only a Pod whose restartPolicy is not Always exits. `spec` overrides fields of the spec."""
    script = {
        pod_status.SHUTDOWN: shutdown,
        pod_status.CRASH: crash,
        pod_status.PULL_ERROR: pull_error,
        pod_status.EXIT_CODE: exit_code,
        pod_status.EXIT_AFTER: exit_after,
        pod_status.LOG: log,
    }
    sources = [
        *({"secret": {"secretName": name}} for name in secrets),
        *({"configMap": {"name": name}} for name in config_maps),
        *({"persistentVolumeClaim": {"claimName": name}} for name in claims),
    ]
    return {
        "metadata": {
            "labels": {"app": app},
            "annotations": {name: str(value) for name, value in script.items() if value},
        },
        "spec": {
            "serviceAccountName": account,
            "terminationGracePeriodSeconds": grace,
            "containers": [{"name": "main", "image": f"example.invalid/{app}"}],
            "volumes": [{"name": f"v{index}", **source} for index, source in enumerate(sources)],
            **(spec or {}),
        },
    }


def pod(name: str, namespace: str, **options: Any) -> Obj:
    meta = _take_meta(options)
    template = pod_template(name, **options)
    for field, values in template["metadata"].items():
        meta[field] = values | meta.get(field, {})
    return obj("Pod", name, namespace, spec=template["spec"], **meta)


def workload(kind: str, name: str, namespace: str, replicas: int = 1, **options: Any) -> Obj:
    """A Deployment, StatefulSet, ReplicaSet or DaemonSet, whose Pods are labelled app=NAME."""
    meta = _take_meta(options)
    spec: Obj = {} if kind == "DaemonSet" else {"replicas": replicas}
    spec |= {"selector": {"matchLabels": {"app": name}}, "template": pod_template(name, **options)}
    return obj(kind, name, namespace, spec=spec, **meta)


def deployment(name: str, namespace: str, replicas: int = 1, **options: Any) -> Obj:
    return workload("Deployment", name, namespace, replicas, **options)


def job(name: str, namespace: str, **options: Any) -> Obj:
    meta = _take_meta(options)
    template = pod_template(name, **options)
    template["spec"].setdefault("restartPolicy", "Never")
    return obj("Job", name, namespace, spec={"backoffLimit": 0, "template": template}, **meta)


def service(name: str, namespace: str, *, app: str = "", port: int = 8443, **meta: Any) -> Obj:
    """The default port is one on which a webhook can listen without root."""
    spec = {"selector": {"app": app or name}, "ports": [{"port": port}]}
    return obj("Service", name, namespace, spec=spec, **meta)


def service_account(name: str, namespace: str, **meta: Any) -> Obj:
    return obj("ServiceAccount", name, namespace, **meta)


def username(account: Obj) -> str:
    """The name under which a ServiceAccount appears in the audit log."""
    return f"system:serviceaccount:{account['metadata']['namespace']}:{account['metadata']['name']}"


def rule(group: str, resources: str, verbs: str = "get list watch update patch") -> Obj:
    """Resources and verbs are separated by spaces."""
    return {"apiGroups": [group], "resources": resources.split(), "verbs": verbs.split()}


def role(name: str, rules: Sequence[Obj], namespace: str | None = None, **meta: Any) -> Obj:
    return obj("Role" if namespace else "ClusterRole", name, namespace, rules=list(rules), **meta)


def binding(
    name: str, role: Obj | str, subject: Obj | str, namespace: str | None = None, **meta: Any
) -> Obj:
    """Binds a role, or a ClusterRole by name, to a ServiceAccount, or a user by name."""
    role = ref("ClusterRole", role) if isinstance(role, str) else role
    if isinstance(subject, str):
        who = {"apiGroup": _RBAC, "kind": "User", "name": subject}
    else:
        who = {"kind": "ServiceAccount"}
        who |= {field: subject["metadata"][field] for field in ("name", "namespace")}
    role_ref = {"apiGroup": _RBAC, "kind": role["kind"], "name": role["metadata"]["name"]}
    kind = "RoleBinding" if namespace else "ClusterRoleBinding"
    return obj(kind, name, namespace, roleRef=role_ref, subjects=[who], **meta)


def rbac(
    name: str, namespace: str, rules: Sequence[Obj], *, cluster_wide: bool = True, **meta: Any
) -> list[Obj]:
    """A ServiceAccount, its role and its binding. Cluster-wide ones are named NAMESPACE-NAME."""
    account = service_account(name, namespace, **meta)
    title, scope = (f"{namespace}-{name}", None) if cluster_wide else (name, namespace)
    granted = role(title, rules, scope, **meta)
    return [account, granted, binding(title, granted, account, scope, **meta)]


def client_config(service: Obj, ca_bundle: str = "") -> Obj:
    """Points at a Service. With nothing listening there, this makes a dead webhook."""
    target = {field: service["metadata"][field] for field in ("name", "namespace")}
    config = {"service": target | {"port": service["spec"]["ports"][0]["port"]}}
    return config | ({"caBundle": ca_bundle} if ca_bundle else {})


def webhook_configuration(
    name: str,
    client_config: Obj,
    group: str,
    resources: str,
    operations: str = "DELETE",
    *,
    mutating: bool = False,
    namespace: str | None = None,
    failure_policy: str = "Fail",
    **meta: Any,
) -> Obj:
    """`namespace` limits it to requests in that namespace."""
    matched = {"apiGroups": [group], "apiVersions": ["*"], "resources": resources.split()}
    webhook = {
        "name": f"{name}.example.org",
        "clientConfig": client_config,
        "rules": [matched | {"operations": operations.split()}],
        "failurePolicy": failure_policy,
        "sideEffects": "None",
        "admissionReviewVersions": ["v1"],
    }
    if namespace:
        webhook["namespaceSelector"] = {"matchLabels": {"kubernetes.io/metadata.name": namespace}}
    kind = f"{'Mutating' if mutating else 'Validating'}WebhookConfiguration"
    return obj(kind, name, webhooks=[webhook], **meta)


def api_service(group: str, service: Obj, version: str = "v1", **meta: Any) -> Obj:
    spec = {"group": group, "version": version, "insecureSkipTLSVerify": True}
    priorities = {"groupPriorityMinimum": 100, "versionPriority": 100}
    return obj(
        "APIService", f"{version}.{group}", spec=spec | priorities | client_config(service), **meta
    )


def unready_node(name: str) -> Obj:
    """Pods placed here with `spec={"nodeName": ...}` start, but never finish terminating."""
    condition = {"type": "Ready", "status": "Unknown", "reason": "NodeStatusUnknown"}
    return obj("Node", name, status={"conditions": [condition]})
