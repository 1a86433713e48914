"""Dry runs and saved plans."""

import base64
import json

from sandbox import manifests as m

VALUE = "s3cr3t-value"


def test_dry_runs_write_nothing(cluster, cli):
    dams = cluster.dams()
    target = ("-f", dams.write_manifest())

    assert (
        "Dry run"
        in cli("apply", "--dry-run", f"ns/{dams.name}", "--allow", "stranded", expect=0).stdout
    )
    assert cluster.audit.writes() == cluster.audit.writes(dry_run=True) == []

    cli("apply", *target, "--dry-run=server", expect=0)
    assert cluster.audit.writes() == []
    assert len(cluster.audit.writes(dry_run=True)) >= len(dams.manifest)
    assert not any("deletionTimestamp" in o["metadata"] for o in cluster.existing(*dams.manifest))


def test_a_saved_plan_holds_no_secret_and_is_bound_to_its_cluster_and_objects(
    cluster, fresh_sandbox, cli, tmp_path
):
    ns, saved = cluster.namespace(), tmp_path / "saved.plan"
    secret, settings = m.secret("key", ns, {"password": VALUE}), m.config_map("settings", ns)
    manifest = cluster.manifest(secret, settings)
    cluster.kubectl("apply", "-f", manifest)
    fresh_sandbox.admin.apply([m.namespace(ns), secret, settings])

    shown = cli("plan", "-f", manifest, "--out", saved, "-v", expect=0).output
    shown += cli("plan", "-f", manifest, "-o", "yaml", expect=0).output
    for text in (shown, saved.read_text()):
        assert VALUE not in text and base64.b64encode(VALUE.encode()).decode() not in text
    assert json.loads(saved.read_text())["format"] == 1

    elsewhere = cli("apply", saved, "--yes", kubeconfig=fresh_sandbox.tester_kubeconfig, expect=3)
    assert "another cluster" in elsewhere.stderr
    assert len(fresh_sandbox.admin.existing(secret, settings)) == 2

    cluster.delete(settings)
    cluster.apply(settings)
    assert "namesake" in cli("apply", saved, "--yes", expect=3).stdout
    assert cluster.audit.writes() == []

    cluster.delete(settings)
    manifest.unlink()
    cli("apply", saved, "--yes", expect=0)
    assert cluster.existing(secret) == []
    cli("apply", saved, "--yes", expect=0)


def test_a_saved_plan_takes_churn_but_not_a_new_instance_or_new_options(cluster, cli, tmp_path):
    dams, saved = cluster.dams(), tmp_path / "saved.plan"
    tenant = cluster.namespace("tenant")
    dams.add_sluices(tenant)
    target = ("-f", dams.write_manifest(), "--keep", "namespaces")
    cli("plan", *target, "--allow", "foreign-instances", "--out", saved, expect=0)

    assert "plan again" in cli("apply", saved, "--purge", "--yes", expect=2).stderr
    (late,) = dams.add_sluices(tenant, ["late"])
    assert f"{tenant}/late" in cli("apply", saved, "--yes", expect=3).stdout
    assert cluster.audit.writes() == []

    (pod,) = cluster.pods(dams.gates)
    cluster.delete(late)
    cluster.wait_gone(late)
    cluster.delete(pod)
    cluster.wait_gone(pod)
    cluster.wait_ready(dams.gates)
    cli("apply", saved, "--yes", expect=0)
    assert cluster.existing(dams.gates, dams.keeper, dams.sluice_crd) == []


def test_a_namesake_that_appears_during_the_run_is_spared(cluster, cli):
    ns, hold = cluster.namespace(), f"{cluster.group}/hold"
    needs = {"config.kubernetes.io/depends-on": f"/namespaces/{ns}/Secret/key"}
    first, key = (
        m.config_map("first", ns, finalizers=[hold], annotations=needs),
        m.secret("key", ns),
    )
    cluster.apply([first, key])

    run = cli.start("apply", "cm/first", "secret/key", "-n", ns, "--yes")
    run.wait_for_output("started")
    cluster.delete(key)
    namesake = cluster.apply(key)
    cluster.remove_finalizer(cluster.get(first), hold)

    assert "came back" in run.wait(expect=1).stderr
    assert cluster.get(key) == namesake


def test_a_file_that_is_no_plan_is_explained(cli, tmp_path):
    contents = {
        "apiVersion: v1\nkind: ConfigMap\n": "use -f",
        '{"kind": "TeardownPlan", "format": 99}': "format 99",
        '{"kind": "TeardownPlan", "format": 1, "request"': "damaged",
        '{"kind": "TeardownPlan", "format": 1}': "damaged",
    }
    for text, expected in contents.items():
        (tmp_path / "file").write_text(text)
        assert expected in cli("apply", tmp_path / "file", "--yes", expect=2).stderr
