"""Small snapshots with the plans that they should give."""

import pytest

from teardown.model import kinds
from teardown.model.conventions import keep_marker
from teardown.model.objects import Obj
from teardown.model.refs import Ref
from tests.support.snapshots import DAM, SLUICE, Precedence, crd, deployment, obj, plan_for, rbac


def reasons(plan, target):
    (step,) = (s for s in plan.steps if any(item.ref == target.ref for item in s.removes))
    return {after.reason for after in step.after}


def test_children_go_before_the_operand_whose_deployment_only_reads_them():
    dam, sluice = obj(DAM, "main"), obj(SLUICE, "team/a")
    objects = [dam, sluice, *rbac("op/gates", ["sluices"], ["list"])]
    objects += deployment("op/gates", "gates", owners=[dam])

    plan = plan_for(objects, [dam, sluice])

    assert reasons(plan, dam) == {"after what needs its Deployment gates"}


def test_operands_that_each_own_a_controller_do_not_wait_for_each_other():
    dams = [obj(DAM, f"dam{n}") for n in range(20)]
    objects = [*dams, *rbac("op/gates", ["dams"])]
    for dam in dams:
        objects += deployment(f"op/{dam.ref.name}", "gates", owners=[dam])

    plan = plan_for(objects, dams)

    assert all(reasons(plan, dam) == set() for dam in dams)
    assert plan.notes == ()


def test_references_are_followed_through_a_chain():
    secret, unrelated = obj(kinds.SECRET, "a/login"), obj(kinds.SECRET, "b/login")
    dam = obj(DAM, "main", spec={"auth": {"secretRef": {"name": "login", "namespace": "a"}}})
    sluice = obj(SLUICE, "a/s", spec={"dam": "main"})
    objects = [secret, unrelated, dam, sluice]

    order = Precedence(plan_for(objects, objects))

    assert order.holds(sluice, dam) and order.holds(dam, secret)
    assert not order.holds(dam, unrelated)


def test_a_guess_gives_way_to_a_hard_need_and_the_review_says_so():
    account, role, binding = rbac("op/op", ["secrets"], group="")
    secret = obj(kinds.SECRET, "op/key", finalizers=["x.io/hold"])
    family = deployment("op/op", "op", ["key"])

    plan = plan_for([account, role, binding, secret, *family], [secret, family[0]])

    assert Precedence(plan).holds(family[-1], secret)
    assert plan.risks == ()
    assert "gave way" in plan.notes[0]


def test_the_plan_grows_with_the_objects_not_with_their_pairs():
    def size(count):
        owners = [
            obj(kinds.SECRET, f"a/s{n}", annotations={"argocd.argoproj.io/sync-wave": str(n % 2)})
            for n in range(count)
        ]
        owned = [obj(kinds.CONFIG_MAP, f"a/c{n}", owners=[o]) for n, o in enumerate(owners)]
        plan = plan_for(owners + owned, owners)
        assert Precedence(plan).holds(owners[1], owners[0])
        return sum(1 + len(step.after) for step in plan.steps)

    assert size(400) <= 2 * size(200)


def test_a_chain_of_owners_can_be_of_any_length():
    chain = [obj(kinds.CONFIG_MAP, "a/c0")]
    for n in range(1, 2000):
        chain.append(obj(kinds.CONFIG_MAP, f"a/c{n}", owners=chain[-1:]))

    assert len(list(plan_for(chain, chain[:1]).items())) == len(chain)


def test_instances_that_cannot_be_listed_are_not_taken_for_none():
    plan = plan_for([crd(SLUICE)], [crd(SLUICE)], unlistable=[SLUICE])

    assert [risk.name for risk in plan.refusals] == ["unseen"]


def test_revoking_a_surviving_controllers_rbac_strands_its_objects():
    *_, binding = access = rbac("op/gates", ["sluices"])
    objects = [*access, *deployment("op/gates", "gates")]
    objects.append(obj(SLUICE, "team/a", finalizers=["dams.example.org/cleanup"]))
    standby = [*rbac("other/gates", ["sluices"]), *deployment("other/gates", "gates")]

    assert [risk.name for risk in plan_for(objects, [binding]).refusals] == ["stranded"]
    assert plan_for(objects + standby, [binding]).refusals == []


@pytest.mark.parametrize(
    ("place", "key", "value", "keeps"),
    [
        ("annotations", "helm.sh/resource-policy", " Keep ", True),
        ("annotations", "kapp.k14s.io/delete-strategy", "orphan", True),
        ("annotations", "kapp.k14s.io/delete-strategy", "", False),
        ("annotations", "cli-utils.sigs.k8s.io/on-remove", "keep", True),
        ("annotations", "client.lifecycle.config.k8s.io/deletion", "detach", True),
        ("annotations", "argocd.argoproj.io/sync-options", "Replace=true, Delete=false", True),
        ("annotations", "argocd.argoproj.io/sync-options", "Delete=confirm", True),
        ("annotations", "argocd.argoproj.io/sync-options", "Prune=false", False),
        ("labels", "kustomize.toolkit.fluxcd.io/prune", "Disabled", True),
        ("annotations", "kustomize.toolkit.fluxcd.io/reconcile", "disabled", True),
        ("labels", "kustomize.toolkit.fluxcd.io/ssa", "Ignore", True),
        ("labels", "kustomize.toolkit.fluxcd.io/ssa", "Merge", False),
        ("annotations", "kluctl.io/skip-delete", "true", True),
        ("annotations", "werf.io/resource-policy", "skip-delete", True),
        ("annotations", "werf.io/ownership", "anyone", True),
        ("labels", "kor/used", "true", True),
        ("labels", "helm.sh/resource-policy", "keep", False),
    ],
)
def test_keep_markers(place, key, value, keeps):
    marked = Obj(Ref(*kinds.SECRET, "a", "b"), "uid", **{place: {key: value}})

    assert bool(keep_marker(marked)) == keeps


def test_a_cleanup_keeps_the_accounts_of_its_own_namespace_and_of_no_other():
    homes = [obj(kinds.NAMESPACE, name) for name in "ab"]
    sluices = [obj(SLUICE, f"{name}/s", finalizers=["x.io/drain"]) for name in "ab"]
    accounts = [obj(kinds.ACCOUNT, f"{name}/deployer") for name in "ab"]
    objects = [*homes, *sluices, *accounts]

    order = Precedence(plan_for(objects, objects))

    assert order.holds(sluices[0], accounts[0])
    assert not order.holds(sluices[0], homes[1])
