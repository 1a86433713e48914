"""Longhorn, played by a stand-in: volumes go only with consent, and remote backups stay."""

from sandbox import manifests as m
from tests.stand_ins.longhorn import Longhorn
from tests.support.charts import Release, hook
from tests.support.plans import plan


def test_refuses_while_in_use_then_confirms_with_consent(cluster, cli):
    product = Longhorn(cluster).install()
    target = ("--recipe", "longhorn")

    product.set_state("attached")
    refused = plan(cli, *target, "--allow=managed-data", expect=3)
    assert refused.risks["in-use"] == [["Volume/ledger"]]
    product.set_state("detached")
    refused = plan(cli, *target, expect=3)
    at_stake = {chain[-1] for chain in refused.risks["managed-data"]}
    assert at_stake == {"Volume/ledger", "Setting/deleting-confirmation-flag"}
    alone = plan(cli, "backup/monday", "-n", product.namespace, expect=3)
    assert (alone.risks, alone.chores) == ({"managed-data": [["Backup/monday"]]}, [])

    cli("apply", *target, "--allow=managed-data", "--yes", "--timeout=40s", expect=0)

    assert (product.replicas, product.remote) == (set(), {"monday"})
    assert not cluster.existing(product.manifest, product.webhook)


def test_the_charts_hook_runs_after_the_confirmation_and_before_anything_stops(cluster, cli):
    product = Longhorn(cluster)
    home = cluster.namespace("longhorn")
    job = hook(m.job("longhorn-uninstall", home), "pre-delete", delete="hook-succeeded")
    release = Release(cluster, "longhorn", home).install([*product.manifest, job])
    product.start()

    consent = ("--instances", "--allow=managed-data")
    cli("apply", *release.target, *consent, "--yes", "--timeout=40s", expect=0)

    writes = cluster.audit.writes()
    started = next(i for i, entry in enumerate(writes) if entry.resource == "jobs")
    before = {entry.resource: entry for entry in writes[:started]}
    assert before["settings"].response["value"] == "true"
    assert not [entry for entry in writes[:started] if entry.verb == "delete"]
    stopped = next(entry for entry in writes if entry.resource == "daemonsets")
    assert cluster.audit.gone(job).received < stopped.received
    assert product.remote == {"monday"}


def test_the_generic_order_erases_remote_backups_and_is_denied(cluster, cli):
    product = Longhorn(cluster).install()
    target = ("-f", cluster.manifest(product.manifest), "--instances", "--no-recipes")

    result = cli("apply", *target, "--yes", "--timeout=40s", expect=1)

    assert "can be modified but not deleted" in " ".join(result.output.split())
    assert not product.remote
