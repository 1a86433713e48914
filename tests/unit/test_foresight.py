"""Hangs that the review can name, from small snapshots."""

import pytest

from teardown.model import kinds
from tests.support.snapshots import SLUICE, deployment, obj, plan_for, rbac


def notes(objects, *picks, **options):
    return " ".join(plan_for(objects, picks, **options).notes)


@pytest.mark.parametrize(
    ("operation", "finalizers", "policy", "is_stuck"),
    [
        ("DELETE", [], "Fail", True),
        ("UPDATE", ["example.org/hold"], "Fail", True),
        ("UPDATE", [], "Fail", False),
        ("DELETE", [], "Ignore", False),
    ],
)
def test_someone_elses_dead_webhook(operation, finalizers, policy, is_stuck):
    secret = obj(kinds.SECRET, "a/key", finalizers=finalizers)
    webhook = {
        "name": "guard.example.org",
        "failurePolicy": policy,
        "clientConfig": {"service": {"namespace": "b", "name": "gone"}},
        "rules": [{"operations": [operation], "apiGroups": [""], "resources": ["secrets"]}],
    }
    config = obj(kinds.MUTATING_WEBHOOKS, "guard", webhooks=[webhook])

    assert ("mutatingwebhookconfiguration/guard" in notes([secret, config], secret)) == is_stuck


@pytest.mark.parametrize("ready", ["True", "Unknown"])
def test_a_node_that_is_not_ready(ready):
    node = obj(kinds.NODE, "one", status={"conditions": [{"type": "Ready", "status": ready}]})
    pod = obj(kinds.POD, "a/web", spec={"nodeName": "one"})

    assert ("Node one is not ready" in notes([node, pod], pod)) == (ready != "True")


@pytest.mark.parametrize(
    ("driver", "runs", "is_stuck"),
    [("example.org/nfs", False, True), ("example.org/nfs", True, False)]
    + [(name, False, False) for name in ("pd.csi.storage.gke.io", "disk.csi.azure.com")],
)
def test_a_provisioner_that_is_not_running(driver, runs, is_stuck):
    claim = obj(kinds.CLAIM, "a/data", spec={"volumeName": "v"})
    spec = {"persistentVolumeReclaimPolicy": "Delete", "csi": {"driver": driver}}
    spec["claimRef"] = {"namespace": "a", "name": "data", "uid": claim.uid}
    objects = [claim, obj(kinds.VOLUME, "v", spec=spec)]
    objects += rbac("b/nfs", ["persistentvolumes"], ["delete"], group="")
    *_, pod = family = deployment("b/nfs", "nfs")
    pod.body["status"] = {"conditions": [{"type": "Ready", "status": str(runs)}]}

    assert ("No running provisioner" in notes(objects + family, claim)) == is_stuck


def test_a_paused_resource():
    marks = {"crossplane.io/paused": "true"}
    sluice = obj(SLUICE, "a/s", finalizers=["example.org/hold"], annotations=marks)

    assert "while annotated crossplane.io/paused" in notes([sluice], sluice)
