"""Weak evidence must not make something the target's own, nor a controller look gone."""

import pytest

from teardown.model import kinds
from teardown.model.objects import Obj, Writer
from teardown.model.refs import Ref
from tests.support.snapshots import GROUP, SLUICE, crd, deployment, obj, plan_for, rbac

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
    made = [
        obj(kinds.SECRET, "op/default-token-x7k2p", writer="kube-controller-manager"),
        obj(kinds.ACCOUNT, "op/builder", writer="openshift-controller-manager"),
        *([obj(kinds.ROLE_BINDING, "op/system:image-builders")] if openshift else []),
    ]

    plan = plan_for([HOME, *made], [HOME])

    foreign = [chain[-1].name for risk in plan.risks for chain in risk.chains]
    assert foreign == ([] if openshift else ["builder"])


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
