"""A user's own recipe: every kind of step, and what happens when one cannot be carried out."""

import json

import pytest

from sandbox import manifests as m
from sandbox.objects import finalizers_of, ref
from tests.support.plans import plan
from tests.support.recipes import flowing, scale_to_nothing


class Mill:
    """Grinds the Sacks away once its Wheel is told to drain. It never lets a Wheel go."""

    def __init__(self, cluster, *, grinds=True):
        self._cluster = cluster
        self.home = home = cluster.namespace("mill")
        self.crds = [m.crd(cluster.group, kind) for kind in ("Wheel", "Sack")]
        self.wheel_kind, self.sack_kind = f"Wheel.{cluster.group}", f"Sack.{cluster.group}"
        self.finalizer = f"{cluster.group}/hold"
        self.wheel = m.obj(self.crds[0], "wheel", home, finalizers=[self.finalizer])
        self.sack = m.obj(self.crds[1], "sack", home)
        self.deployment = m.deployment("mill", home, account="mill")
        self.rbac = m.rbac("mill", home, [m.rule(cluster.group, "*", "*")], cluster_wide=False)
        self.parts = [*self.crds, *self.rbac, self.deployment, self.wheel, self.sack]
        self.job = ref("Job", "sweep", home)
        self.selector = {"kind": "Deployment", "name": "mill", "namespace": home}
        cluster.apply(self.parts)
        if grinds:
            controller = cluster.controller(self.deployment)
            controller.watch(self.crds[0], self._reconcile, namespace=home).start()
        cluster.wait_ready(self.deployment)

    def _reconcile(self, mill, wheel):
        if wheel.get("spec", {}).get("drain"):
            mill.delete(self.sack)

    def steps(self, **job):
        wheels = [{"kind": self.wheel_kind}]
        spec = m.job("sweep", self.home, account="mill", **job)["spec"]
        return {
            "patch": {"objects": wheels, "merge": {"spec": {"drain": True}}},
            "wait": {"untilNone": [{"kind": self.sack_kind}], "servedBy": [self.selector]},
            "stop": {"objects": [self.selector]},
            "release": {"objects": wheels, "finalizers": [self.finalizer]},
            "job": {"name": "sweep", "namespace": self.home, "spec": spec},
            "delete": {"objects": [{"kind": "CustomResourceDefinition"}], "beforeInstances": True},
        }

    def recipe(self, path, steps=None, select=None, **route):
        everything = [
            {"kind": "CustomResourceDefinition", "name": f"*.{self._cluster.group}"},
            {"kind": f"*.{self._cluster.group}"},
            {"kind": "*", "name": "mill", "namespace": self.home},
        ]
        listed = [{"do": do, "why": f"to {do}", **step} for do, step in (steps or {}).items()]
        recipe = {"format": 1, "name": "mill", "summary": "A mill", "match": select or everything}
        recipe |= {"select": select or everything, "preserve": {"steps": listed, **route}}
        path.write_text(json.dumps(recipe))
        return "--recipe", path


@pytest.fixture
def file(tmp_path):
    return tmp_path / "mill.json"


def test_every_step_is_reviewed_rehearsed_saved_and_run_in_order(cluster, cli, file, tmp_path):
    mill, saved, audit = Mill(cluster), tmp_path / "mill.plan", cluster.audit
    target = mill.recipe(file, mill.steps())

    review = flowing(cli("apply", *target, "--dry-run", expect=0))
    titles = ("Patch Wheel", "Wait until", "Stop Deployment", "Clear ", "Run Job")
    assert [review.index(title) for title in titles] == sorted(map(review.index, titles))
    assert not audit.writes(dry_run=True)
    cli("apply", *target, "--dry-run=server", expect=0)
    rehearsed = {(entry.verb, entry.resource) for entry in audit.writes(dry_run=True)}
    assert {("patch", "wheels"), ("patch", "deployments"), ("create", "jobs")} <= rehearsed
    cli("plan", *target, "--out", saved, expect=0)
    assert not audit.writes()

    file.unlink()
    cli("apply", saved, "--yes", expect=0)

    def first(verb, resource):
        return next(e for e in audit.writes() if (e.verb, e.resource) == (verb, resource))

    order = [
        first("patch", "wheels"),
        audit.gone(mill.sack),
        first("patch", "deployments"),
        audit.finalizer_removed(mill.wheel, mill.finalizer),
        first("create", "jobs"),
        first("delete", "jobs"),
        first("delete", "customresourcedefinitions"),
    ]
    assert order == sorted(order, key=lambda entry: entry.received)
    assert not audit.deletes(mill.wheel)
    audit.assert_order(mill.job, mill.rbac)
    assert not cluster.existing(mill.parts, mill.job)


def test_a_job_that_failed_holds_the_rest_back_and_is_run_again(cluster, cli, file):
    mill = Mill(cluster)
    broken = mill.steps()
    broken["job"]["spec"]["template"]["spec"]["containers"] = []
    rehearsal = cli("apply", *mill.recipe(file, broken), "--dry-run=server", expect=1)
    assert "containers: Required value" in flowing(rehearsal)

    failing = mill.recipe(file, mill.steps(exit_code=1, log="the floor is wet"))
    assert "the floor is wet" in flowing(cli("apply", *failing, "--yes", expect=1))
    assert len(cluster.existing(mill.crds, mill.rbac, mill.job)) == 6

    cli("apply", *mill.recipe(file, mill.steps()), "--yes", expect=0)
    assert not cluster.existing(mill.parts, mill.job)


def test_a_job_never_replaces_someone_elses_nor_runs_without_its_account(cluster, cli, file):
    mill = Mill(cluster)
    cluster.apply(m.job("sweep", mill.home))
    target = mill.recipe(file, {"job": mill.steps()["job"]})
    assert plan(cli, *target, expect=3).risks == {"recipe": [["Job/sweep"]]}

    cluster.delete(mill.rbac[0])

    assert f"does not run Job {mill.home}/sweep" in flowing(cli("plan", *target, expect=0))


def test_a_patch_that_does_not_hold_stops_what_follows(cluster, cli, file):
    mill = Mill(cluster)
    steps = {"patch": {"objects": [mill.selector], "merge": {"spec": {"keepData": True}}}}
    target = mill.recipe(file, steps, select=[mill.selector])

    result = cli("apply", *target, "--allow", "stranded", "--yes", expect=1)

    assert "did not keep the change" in flowing(result)
    assert not cluster.audit.deletes(mill.deployment)


def test_a_wait_ends_early_when_its_controller_dies(cluster, cli, file):
    mill = Mill(cluster, grinds=False)
    running = cli.start("apply", *mill.recipe(file, mill.steps()), "--yes")
    cluster.wait_until(cluster.audit.writes, "the first step", timeout=60)

    scale_to_nothing(cluster, mill.deployment)

    assert "stopped, and still has to finish Sack" in flowing(running.wait(1))
    assert finalizers_of(cluster.get(mill.wheel)) == [mill.finalizer]


def test_what_cannot_be_listed_is_never_taken_for_absent(cluster, cli, file):
    mill = Mill(cluster)
    rights = m.role("clerk", [m.rule("", "configmaps", "*")], mill.home)
    cluster.apply([rights, m.binding("clerk", rights, "clerk", mill.home)])
    cluster.apply(m.config_map("ledger", mill.home))
    ledger = [{"kind": "ConfigMap", "name": "ledger", "namespace": mill.home}]
    sacks = [{"kind": mill.sack_kind}]

    def clause(kind, **fields):
        return [{"why": "unseen", "objects": [{"kind": kind, "among": "cluster"}], **fields}]

    target = mill.recipe(
        file,
        {"wait": {"untilNone": sacks, "servedBy": [mill.selector]}},
        select=ledger,
        keep=clause("Secret"),
        refuse=clause("PersistentVolume"),
        destroys=clause(mill.wheel_kind),
    )
    planned = plan(cli, *target, "--as", "clerk", "--strip-finalizers", expect=3).document
    risks = {risk["name"]: risk["summary"] for risk in planned["risks"]}

    assert set(risks) == {"unseen", "recipe"}
    assert all(name in risks["unseen"] for name in ("secrets", "persistentvolumes", "wheels"))
    assert "sacks" in risks["recipe"]
    assert any(step["action"]["do"] == "wait" for step in planned["steps"])


def test_a_misspelt_kind_is_bad_input(cluster, cli, file):
    mill = Mill(cluster, grinds=False)
    kinds = ("Deplyoment", f"Wheels.{cluster.group}", "Configmap", "Pump.absent.example.org")
    keep = [{"why": "slips", "objects": [{"kind": kind} for kind in kinds]}]

    lines = flowing(cli("plan", *mill.recipe(file, keep=keep), expect=2))

    assert "mill.json: preserve.keep[0].objects[0].kind: The cluster has no Deplyoment" in lines
    assert all(f"`{kind}`?" in lines for kind in ("Deployment", mill.wheel_kind, "ConfigMap"))
    assert "Pump" not in lines


def test_a_stop_that_is_undone_fails_and_names_the_writer(cluster, cli, file):
    mill = Mill(cluster, grinds=False)
    # Its Pod outlasts many looks, each of which finds the Deployment started again.
    cluster.patch(mill.deployment, {"spec": {"template": m.pod_template("mill", shutdown=1)}})
    keeper = m.deployment("keeper", mill.home, account="keeper")
    rules = [m.rule("apps", "deployments")]
    cluster.apply([*m.rbac("keeper", mill.home, rules, cluster_wide=False), keeper])

    def restore(process, deployment):
        if deployment["spec"]["replicas"] == 0:
            process.patch(deployment, {"spec": {"replicas": 1}})

    cluster.controller(keeper).watch("Deployment", restore, namespace=mill.home).start()
    cluster.wait_ready(keeper)
    target = mill.recipe(file, {do: mill.steps()[do] for do in ("stop", "release")})

    result = flowing(cli("apply", *target, "--yes", expect=1))

    assert "is started again whenever it is stopped" in result
    assert "keeper" in result.partition("It is written by")[2]
    assert finalizers_of(cluster.get(mill.wheel)) == [mill.finalizer]


def test_a_recipe_that_selects_or_lists_nothing_does_not_pass_in_silence(cluster, cli, file):
    mill = Mill(cluster, grinds=False)
    marks = {"meta.helm.sh/release-name": "mill", "meta.helm.sh/release-namespace": mill.home}
    cluster.patch(mill.deployment, {"metadata": {"annotations": marks}})
    slip = {"why": "it drains", "objects": [{"kind": mill.wheel_kind}], "inventory": "staus.sacks"}
    target = mill.recipe(file, destroys=[slip])

    planned = plan(cli, *target, expect=3)
    assert planned.risks["managed-data"] == [["Wheel/wheel"]]
    assert any(f"--release {mill.home}/mill" in note for note in planned.document["notes"])

    file.write_text(json.dumps(json.loads(file.read_text()) | {"select": []}))
    assert "has no `select`" in cli("plan", *target, expect=2).stderr
