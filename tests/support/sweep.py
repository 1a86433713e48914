"""Clears a shared sandbox of whatever could disturb the next test."""

import re

from sandbox import ApiError, wait_until
from sandbox.client import in_parallel
from sandbox.cluster import SYSTEM_NAMESPACES
from sandbox.inventory import everything
from sandbox.objects import finalizers_of, is_terminating, key_of, kind_of

INTERCEPTORS = [
    "ValidatingWebhookConfiguration",
    "MutatingWebhookConfiguration",
    "ValidatingAdmissionPolicyBinding",
]
UNIQUE_NAME = re.compile("t[0-9a-f]{6}-")
CRD = "CustomResourceDefinition"
# Makers go before what they make, and instances (rank 0) before their CRDs.
RANK = {"CronJob": -2, "Deployment": -1, "Pod": 1, CRD: 2, "Namespace": 3}
WORKLOADS = {"CronJob", "Job", "Deployment", "ReplicaSet", "StatefulSet", "DaemonSet", "Pod"}


def sweep(admin, baseline):
    """Remove what is not in `baseline`. A test's namespaces, and inert things in them, stay."""
    errors = []

    def attempt():
        try:
            _sweep(admin, baseline)
        except ApiError as error:  # The server takes a moment to forget a webhook.
            errors.append(error)
            return False
        return True

    try:
        wait_until(attempt)
    except TimeoutError as timeout:
        raise timeout from (errors[-1] if errors else None)


def _sweep(admin, baseline):
    for kind in INTERCEPTORS:
        for obj in admin.list(kind, metadata_only=True):
            _destroy(admin, obj)
    crds = admin.list(CRD)
    for crd in crds:
        if crd["spec"]["conversion"]["strategy"] != "None":
            admin.patch(crd, {"spec": {"conversion": {"strategy": "None", "webhook": None}}})
    groups = {crd["spec"]["group"] for crd in crds}

    def disturbing(objs):
        return [obj for obj in objs if key_of(obj) not in baseline and _disturbs(obj, groups)]

    found = disturbing(everything(admin))
    while found:
        for rank in sorted({RANK.get(obj["kind"], 0) for obj in found}):
            tier = [obj for obj in found if RANK.get(obj["kind"], 0) == rank]
            in_parallel(lambda obj: _destroy(admin, obj), tier)
        # A workload's controller may have made one more Pod meanwhile.
        kinds = {kind_of(obj) for obj in found if obj["kind"] in WORKLOADS} | {"v1/Pod", CRD}
        found = disturbing(obj for kind in kinds for obj in admin.list(kind, metadata_only=True))


def _disturbs(obj, custom_groups):
    key = key_of(obj)
    # Deleting a namespace takes a hundred requests, and a unique name is in nobody's way.
    if key.kind == "Namespace" and (is_terminating(obj) or UNIQUE_NAME.match(key.name)):
        return bool(finalizers_of(obj))
    return (
        key.namespace in ("", *SYSTEM_NAMESPACES)
        or key.kind in (*WORKLOADS, "Lease", "RoleBinding")
        or key.group in custom_groups
        or bool(finalizers_of(obj))
        # Recipes and -A find objects by their labels, in any namespace.
        or ("labels" in obj["metadata"] and not key.kind.startswith("Endpoint"))
    )


def _destroy(admin, obj):
    reply = admin.delete(obj, grace=0)
    # A CRD that was not stuck finishes by itself, and takes any instance missed here.
    if reply and finalizers_of(reply) and (obj["kind"] != CRD or is_terminating(obj)):
        try:
            admin.patch(obj, {"metadata": {"finalizers": None}})
        except ApiError as error:
            if error.code != 404:
                raise
