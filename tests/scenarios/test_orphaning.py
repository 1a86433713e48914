"""Dependents that are to stay survive a controller that writes owner references back."""

import time

import pytest

from sandbox import ApiError
from sandbox import manifests as m

POLICIES = ("ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding")


def fences(cluster):
    return [obj for kind in POLICIES for obj in cluster.list(kind)]


@pytest.fixture
def extension(cluster):
    ns = cluster.namespace()
    crd = m.crd(cluster.group, "Extension")
    _, owner = cluster.apply([crd, m.obj(crd, "e", ns)])
    kept = cluster.apply([m.secret(f"kept-{n}", ns, owners=[owner]) for n in range(3)])
    return crd, ns, owner, kept, (f"extensions.{cluster.group}/e", "-n", ns, "--yes")


def test_a_controller_that_readopts_during_an_orphan_delete_destroys_nothing(
    cluster, cli, extension
):
    crd, ns, owner, kept, target = extension
    operator = m.deployment("op", ns, account="op")
    rules = [m.rule(cluster.group, "extensions"), m.rule("", "secrets")]
    denials = []

    def readopt(client, live):
        time.sleep(0.4)
        for secret in kept:
            try:
                client.patch(secret, {"metadata": {"ownerReferences": [m.owner_reference(live)]}})
            except ApiError as error:
                denials.append(error)

    finalizer = f"{cluster.group}/cache"
    cluster.controller(operator).finalize(crd, finalizer, on_cleanup=readopt).start()
    cluster.apply([m.rbac("op", ns, rules), operator])
    cluster.wait_finalizer(owner, finalizer)

    cli("apply", *target, "--cascade=orphan", expect=0)

    assert len(denials) >= len(kept)
    assert cluster.get(owner) is None
    assert [s["metadata"].get("ownerReferences") for s in cluster.existing(*kept)] == [None] * 3
    assert fences(cluster) == []


def test_a_fence_that_a_killed_run_left_is_removed_by_the_next(cluster, cli, extension):
    _, _, owner, kept, target = extension

    run = cli.start("apply", *target, "--keep", "secrets", "--settle", "60s")
    cluster.wait_gone(owner)
    run.kill()
    assert len(fences(cluster)) == 2
    cli("apply", *target, "--keep", "secrets", "--settle", "0s", expect=0)

    assert fences(cluster) == []
    assert len(cluster.existing(*kept)) == 3


def test_without_the_right_to_fence_it_takes_consent(cluster, cli, extension):
    _, ns, _, _, target = extension
    user = cluster.name("dev")
    role = m.role("all", [m.rule("*", "*", "*")], ns)
    cluster.apply([role, m.binding("all", role, user, ns)])

    result = cli(
        "apply", *target, "--cascade=orphan", kubeconfig=cluster.kubeconfig(user), expect=3
    )

    assert "--allow unfenced" in result.stdout
    assert cluster.audit.writes(user) == []


def test_orphaning_a_deployment_leaves_its_pods_running_and_needs_no_fence(cluster, cli):
    ns = cluster.namespace()
    web = cluster.apply(m.deployment("web", ns))
    (pod,) = cluster.wait_ready(web)

    cli("apply", "deploy/web", "-n", ns, "--cascade", "orphan", "--yes", expect=0)

    assert cluster.get(web) is None
    assert cluster.audit.deletes(pod) == []
    # Cut loose any earlier, the ReplicaSet would be adopted again behind the collector's back.
    assert cluster.audit.writes()[0].verb == "delete"
    assert "create" not in {write.verb for write in cluster.audit.writes()}
