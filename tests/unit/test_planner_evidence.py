"""Weak evidence must not make something the target's own, nor a controller look gone."""

import pytest

from teardown.model import kinds
from teardown.model.actions import RemoveFinalizers
from teardown.model.conventions import RERUN_MARK
from teardown.model.objects import Obj, Writer
from teardown.model.refs import Ref
from tests.support.snapshots import DAM, GROUP, MARK, SLUICE, crd, deployment, obj, plan_for, rbac

HOME = obj(kinds.NAMESPACE, "op")


def risks(plan):
    return {risk.name for risk in plan.risks}


def removed(plan):
    return {item.ref for item in plan.items()}


def operator(path, verbs=("*",)):
    """Scaffolded operators all have a container, and so a field manager, called `manager`."""
    top, *rest = deployment(path, path.partition("/")[2])
    top.body["spec"]["template"]["spec"]["containers"] = [{"name": "manager"}]
    return [top, *rbac(path, ["*"], verbs, "*")], rest


@pytest.mark.parametrize(
    ("gk", "writers", "rival", "verbs", "is_own"),
    [
        (kinds.SECRET, ["manager"], False, ["*"], True),
        (kinds.CLAIM, ["keeper", "kube-scheduler"], False, ["*"], True),
        (kinds.SECRET, ["manager"], True, ["*"], False),
        (kinds.SECRET, ["manager"], False, ["patch"], False),
        (SLUICE, ["manager"], False, ["*"], False),
        (SLUICE, ["keeper"], True, ["*"], True),
        (SLUICE, ["their-script", "keeper"], False, ["*"], False),
    ],
)
def test_what_a_field_manager_proves(gk, writers, rival, verbs, is_own):
    parts, pods = operator("op/keeper", verbs)
    content = obj(gk, "op/content")
    content.writers = tuple(map(Writer, writers))
    others = [obj for objs in operator("db/postgres") for obj in objs] if rival else []

    plan = plan_for([HOME, *parts, *pods, content, *others], [HOME, *parts])

    assert risks(plan) == (set() if is_own else {"foreign-contents"})


@pytest.mark.parametrize("openshift", [True, False])
def test_what_the_platform_puts_in_every_namespace_is_not_foreign(openshift):
    token = {"kubernetes.io/service-account.name": "default"}
    made = [
        obj(kinds.SECRET, "op/default-token-x7k2p", annotations=token, writer="k3s"),
        obj(kinds.SECRET, "op/default-token-vault", writer="a-script"),
        obj(kinds.ACCOUNT, "op/builder", writer="openshift-controller-manager"),
        *([obj(kinds.ROLE_BINDING, "op/system:image-builders")] if openshift else []),
    ]

    plan = plan_for([HOME, *made], [HOME])

    foreign = [chain[-1].name for risk in plan.risks for chain in risk.chains]
    assert foreign == ["default-token-vault", *([] if openshift else ["builder"])]


def test_a_client_is_not_mistaken_for_the_controller_that_wrote_the_finalizer():
    sluice = obj(SLUICE, "team/a", finalizers=[f"{GROUP}/close"], writer="plumber")
    real = [*deployment("op/plumber", "plumber"), *rbac("op/plumber", ["*"], ["*"], "*")]
    console = [*deployment("op/console", "console"), *rbac("op/console", ["sluices"])]

    plan = plan_for([crd(SLUICE), sluice, *real, *console], console, instances=True)

    assert risks(plan) == set() and sluice.ref not in removed(plan)


def test_a_pod_whose_owners_kind_is_not_served_still_counts_as_a_user():
    owner = Obj(Ref("gone.example.org", "Database", "a", "db"), "uid:db")
    key = obj(kinds.SECRET, "a/key")
    spec = {"volumes": [{"secret": {"secretName": "key"}}]}

    plan = plan_for([key, obj(kinds.POD, "a/db-0", owners=[owner], spec=spec)], [key])

    assert risks(plan) == {"in-use"} and removed(plan) == {key.ref}


@pytest.mark.parametrize(("group", "expected"), [("", {"in-use"}), (GROUP, set())])
def test_someone_elses_binding_to_a_role_that_goes(group, expected):
    _, role, _ = parts = rbac("op/keeper", ["*"], group=group)
    subjects = [{"kind": "ServiceAccount", "name": "web"}]
    reference = {"kind": "ClusterRole", "name": role.ref.name}
    theirs = [obj(kinds.ROLE_BINDING, "shop/web", roleRef=reference, subjects=subjects)]
    theirs += deployment("shop/web", "web")

    assert risks(plan_for([crd(SLUICE), *parts, *theirs], [crd(SLUICE), *parts])) == expected


def test_an_account_stays_for_its_kept_token():
    account = obj(kinds.ACCOUNT, "a/ci")
    marks = {"kubernetes.io/service-account.uid": account.uid, "helm.sh/resource-policy": "keep"}

    plan = plan_for([account, obj(kinds.SECRET, "a/token", annotations=marks)], [account])

    assert removed(plan) == set()


def test_orphaning_covers_what_instances_reaches():
    sluice = obj(SLUICE, "team/a", finalizers=[f"{GROUP}/close"])
    data = obj(kinds.SECRET, "team/data", owners=[sluice])
    keeper = deployment("op/keeper", "keeper")
    objects = [crd(SLUICE), sluice, data, *keeper, *rbac("op/keeper", ["sluices"])]

    plan = plan_for(objects, keeper[:1], instances=True, cascade="orphan")

    assert removed(plan) == {keeper[0].ref, sluice.ref}


def clears_finalizers(plan):
    return any(isinstance(step.action, RemoveFinalizers) for step in plan.steps)


@pytest.mark.parametrize("is_its_own", [True, False])
def test_a_lease_can_stop_a_finalizers_removal_but_not_the_refusal(is_its_own):
    sluice = obj(SLUICE, "team/a", finalizers=[f"{GROUP}/close"], writer="keeper")
    resources = ["sluices", "leases"] if is_its_own else ["sluices"]
    parts = [*deployment("op/keeper", "keeper"), *rbac("op/keeper", resources, group="*")]
    spec = {"holderIdentity": "node-1", "renewTime": "1970-01-02T00:00:00Z"}
    lease = obj(kinds.LEASE, "locks/leader", writer="keeper", spec=spec)

    plan = plan_for([sluice, lease, *parts], parts, strip_finalizers=True)

    assert risks(plan) == {"stranded"} and clears_finalizers(plan) == is_its_own


@pytest.mark.parametrize("unlistable", [(), kinds.WORKLOADS])
def test_a_controller_that_cannot_be_looked_for_is_not_taken_for_removed(unlistable):
    sluice, parts = obj(SLUICE, "team/a", finalizers=[f"{GROUP}/x"]), rbac("op/ui", ["sluices"])
    options = {"allow": ("stranded",), "strip_finalizers": True}

    plan = plan_for([sluice, *parts], parts, unlistable=unlistable, **options)

    assert clears_finalizers(plan) == (not unlistable)


@pytest.mark.parametrize("mark", [MARK, "another-removal", None])
def test_only_the_mark_of_this_removal_ties_a_stopping_pod_to_an_absent_operand(mark):
    pod = obj(kinds.POD, "op/redis-cluster-0", owners=[obj(kinds.STATEFUL_SET, "op/x")])
    pod.deletion, pod.labels = 0, {RERUN_MARK: mark} if mark else {}

    plan = plan_for([pod], [obj(DAM, "cluster")])

    assert (pod.ref in removed(plan)) == (mark == MARK)


@pytest.mark.parametrize(
    ("labels", "policy", "is_awaited"),
    [
        ({RERUN_MARK: MARK}, "Delete", True),
        ({RERUN_MARK: MARK}, "Retain", False),
        ({}, "Delete", False),
    ],
)
def test_a_released_volume_is_awaited_with_its_namespace_only_if_marked(labels, policy, is_awaited):
    claim = {"namespace": "op", "name": "data", "uid": "gone"}
    spec = {"claimRef": claim, "persistentVolumeReclaimPolicy": policy}
    volume = obj(kinds.VOLUME, "disk", spec=spec, status={"phase": "Released"})
    volume.labels = labels

    assert (volume.ref in removed(plan_for([HOME, volume], [HOME]))) == is_awaited
