"""Admission that keeps a finalizer from being removed. Each guard returns its manifests."""

from sandbox import ApiError, wait_until
from sandbox import manifests as m
from sandbox.objects import finalizers_of, key_of, kind_of

_COUNT = "(has({0}.metadata.finalizers) ? size({0}.metadata.finalizers) : 0)"


def drops_a_finalizer(request):
    return len(finalizers_of(request["object"])) < len(finalizers_of(request["oldObject"]))


def live_webhook(cluster, decide, *matched, **options):
    """Someone else's, and running. The other arguments are those of `m.webhook_configuration`."""
    home = cluster.namespace("guard")
    service, backend = cluster.apply([m.service("guard", home), m.deployment("guard", home)])
    hook = cluster.admission_webhook(service, backend, decide)
    wait_until(lambda: any(s.get("endpoints") for s in cluster.list("EndpointSlice", home)))
    return cluster.apply(m.webhook_configuration(home, hook.client_config, *matched, **options))


def denying_webhook(cluster, obj):
    return [_webhook(cluster, obj, "spec.legacy is no longer supported")]


def spoiling_webhook(cluster, obj):
    """It allows the write, and makes the object invalid. The server's answer does not name it."""
    patch = [{"op": "add", "path": "/metadata/labels", "value": {"team": "not a label value!"}}]
    return [_webhook(cluster, obj, patch, mutating=True)]


def denying_policy(cluster, obj):
    group, plural = _resource(cluster, obj)
    return cluster.apply(
        finalizer_policy(cluster.name("guard"), group, plural, key_of(obj).namespace)
    )


def finalizer_policy(name, group, plural, namespace):
    rule = {"apiGroups": [group], "apiVersions": ["*"], "resources": [plural]}
    matched = {
        "resourceRules": [rule | {"operations": ["UPDATE"]}],
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace}},
    }
    check = f"{_COUNT.format('object')} >= {_COUNT.format('oldObject')}"
    policy = {"matchConstraints": matched, "validations": [{"expression": check, "message": "no"}]}
    binding = {"policyName": name, "validationActions": ["Deny"]}
    return [
        m.obj("ValidatingAdmissionPolicy", name, spec=policy),
        m.obj("ValidatingAdmissionPolicyBinding", name, spec=binding),
    ]


def wait_until_guarded(client, obj):
    def is_refused():
        try:
            client.api.request(
                "PATCH",
                client.api.path(obj),
                {"metadata": {"finalizers": None}},
                query={"dryRun": "All"},
                content_type="application/merge-patch+json",
            )
        except ApiError as error:
            return error.code in (403, 422)
        return False

    wait_until(is_refused, "the guard to take effect")


def _webhook(cluster, obj, verdict, **options):
    def decide(request):
        return verdict if drops_a_finalizer(request) else None

    matched = (*_resource(cluster, obj), "UPDATE")
    return live_webhook(cluster, decide, *matched, namespace=key_of(obj).namespace, **options)


def _resource(cluster, obj):
    return key_of(obj).group, cluster.api.resource(kind_of(obj)).plural
