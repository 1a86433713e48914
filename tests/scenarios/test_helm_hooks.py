"""Delete hooks: their order, their failures, and runs that are killed or doubled."""

import pytest

from sandbox import manifests as m
from tests.support.charts import PASSWORD, HookedApp, Release, hook, write_chart


def made(cluster, resource="jobs"):
    entries = cluster.audit.entries(verb="create", resource=resource, user="tester", code=201)
    return [entry.name for entry in entries]


def test_weights_and_delete_policies_are_helms(cluster, cli):
    ns = cluster.namespace()
    last = hook(m.job("a-last", ns), "pre-delete", weight=10)
    second = hook(m.job("c-second", ns), "pre-delete", weight=2, delete="hook-succeeded")
    first = hook(m.job("b-first", ns), "pre-delete", weight=2, delete="hook-succeeded")
    again = hook(m.job("again", ns), "post-install,post-delete")
    fleeting = hook(m.job("fleeting", ns), "post-delete", weight=1)
    fleeting["spec"]["ttlSecondsAfterFinished"] = 0
    release = Release(cluster, "app", ns).install([last, second, first, again, fleeting])
    installed = cluster.get(again)

    cli("apply", *release.target, "--yes", expect=0)

    assert made(cluster) == ["b-first", "c-second", "a-last", "again", "fleeting"]
    cluster.audit.assert_order(second, first)
    assert [job["metadata"]["name"] for job in cluster.list("Job", ns)] == ["a-last", "again"]
    assert cluster.get(again)["metadata"]["uid"] != installed["metadata"]["uid"]


def test_a_failed_hook_shows_its_log_and_a_retry_starts_afresh(cluster, cli):
    ns = cluster.namespace()
    token = hook(m.secret("token", ns, {"key": "hook-only-value"}), "pre-delete", weight=-1)
    backup = hook(m.job("backup", ns), "pre-delete")
    log = f"cannot log in with {PASSWORD} or hook-only-value"
    drain = hook(m.job("drain", ns, exit_code=3, log=log), "pre-delete", delete="hook-failed")
    kept = m.config_map("app", ns)
    release = Release(cluster, "app", ns).install([kept, token, backup, drain])

    for _ in range(2):
        result = cli("apply", *release.target, "--yes", expect=1)
        assert "cannot log in with *** or ***" in result.output
        assert PASSWORD not in result.output

    assert made(cluster) == ["backup", "drain"] * 2
    assert not cluster.get(drain)
    assert cluster.get(kept)
    assert release.status() == "deployed"
    release.helm("uninstall", "app", "--no-hooks")


def test_an_unpullable_hook_fails_fast_and_can_be_skipped(cluster, cli):
    ns = cluster.namespace()
    account = m.service_account("app", ns)
    stuck = hook(m.job("stuck", ns, account="app", pull_error=True), "pre-delete")
    release = Release(cluster, "app", ns).install([account, stuck])

    result = cli("apply", *release.target, "--yes", expect=1)
    assert "cannot pull image example.invalid/stuck" in result.output
    assert cluster.get(account)

    cli("apply", *release.target, "--no-hooks", "--yes", expect=0)
    assert made(cluster) == ["stuck"]
    assert not cluster.existing(account, stuck, release.record())


def test_a_post_delete_hook_that_cannot_start_keeps_the_record(cluster, cli):
    ns = cluster.namespace()
    app = m.config_map("app", ns)
    orphan = hook(m.job("orphan", ns, account="missing"), "post-delete")
    release = Release(cluster, "app", ns).install([app, orphan])

    result = cli("apply", *release.target, "--yes", expect=1)

    assert "it cannot start" in result.output
    assert f"{ns}/missing" in result.output
    assert not cluster.get(app)
    assert cluster.get(release.record())


def test_a_hook_does_not_replace_someone_elses_namesake(cluster, cli):
    ns = cluster.namespace()
    theirs = m.config_map("settings", ns)
    release = Release(cluster, "app", ns).install([hook(theirs, "pre-delete")])
    cluster.apply(theirs)

    assert "not made by a hook" in cli("apply", *release.target, "--yes", expect=1).output
    cli("apply", *release.target, "--no-hooks", "--purge", "--yes", expect=0)
    assert not cluster.audit.deletes(theirs)


@pytest.mark.parametrize("major", [3, 4])
def test_killed_in_every_phase_it_runs_each_hook_once(cluster, cli, major):
    ns = cluster.namespace()
    app = HookedApp(ns, seconds=1)
    release = Release(cluster, "app", ns, major=major).install(app.manifest).upgrade(app.manifest)
    moments = (
        lambda: "app-drain" in made(cluster),
        lambda: cluster.audit.deletes(app.pre),
        lambda: cluster.audit.deletes(app.account),
        lambda: "app-sweep" in made(cluster),
        lambda: cluster.audit.deletes(app.post),
    )
    for moment in moments:
        running = cli.start("apply", *release.target, "--yes")
        cluster.wait_until(moment, repr(running))
        running.kill()
        assert release.status() in ("deployed", None)

    cli("apply", *release.target, "--yes", expect=0)

    assert made(cluster) == ["app-drain", "app-sweep"]
    assert not cluster.existing(app.manifest, release.record(1), release.record(2))


def test_two_runs_at_once_share_each_hook(cluster, cli):
    ns = cluster.namespace()
    app = HookedApp(ns, seconds=1)
    release = Release(cluster, "app", ns).install(app.manifest).upgrade(app.manifest)

    runs = [cli.start("apply", *release.target, "--yes") for _ in range(2)]
    cluster.wait_until(lambda: made(cluster), "the first hook")
    runs.append(cli.start("apply", *release.target, "--yes"))
    for running in runs:
        running.wait(0)

    assert made(cluster) == ["app-drain", "app-sweep"]
    assert not cluster.existing(app.manifest, release.record(1), release.record(2))


def test_a_release_that_owns_its_namespace_can_be_run_again(cluster, cli):
    ns = cluster.namespace()
    app = HookedApp(ns)
    seed = hook(m.secret("seed", ns), "pre-install")
    # Helm itself could not run this one: the account and the namespace would be gone by then.
    late = hook(m.job("late", ns, account="app", exit_after=1), "post-delete")
    manifest = [m.namespace(ns), *app.objects, app.pre, seed, late]
    release = Release(cluster, "app", ns).install(manifest, "--take-ownership")
    running = cli.start("apply", *release.target, "--yes")
    cluster.wait_until(lambda: running.finished or "late" in made(cluster), "the last hook")
    running.kill()

    cli("apply", *release.target, "--yes", expect=0)

    assert made(cluster) == ["app-drain", "late"]
    cluster.audit.assert_order(app.deployment, late, m.namespace(ns))
    assert not cluster.get(m.namespace(ns))


def test_hooks_that_share_the_releases_names_and_claims_do_not_hold_it(cluster, cli):
    ns = cluster.namespace()
    spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    data = m.obj("PersistentVolumeClaim", "data", ns, spec=spec)
    account, settings = m.service_account("app", ns), m.config_map("app", ns)
    again = [hook(settings, "pre-delete"), hook(account, "post-delete", weight=-1)]
    mounting = [
        hook(m.job(event, ns, account="app", claims=["data"], exit_after=seconds), event)
        for event, seconds in (("post-install", 0), ("pre-delete", 0), ("post-delete", 1))
    ]
    chart = [data, account, settings, *again, *mounting]
    release = Release(cluster, "app", ns).install(chart)
    running = cli.start("apply", *release.target, "--yes")
    cluster.wait_until(lambda: running.finished or "post-delete" in made(cluster), "the last hook")
    running.kill()

    cli("apply", *release.target, "--yes", "--timeout=40s", expect=0)

    assert made(cluster) == ["pre-delete", "post-delete"]
    assert not cluster.existing(chart)


def test_a_hook_that_restarts_in_place_shows_its_log_with_every_value_masked(cluster, cli):
    ns = cluster.namespace()
    log = "{{ .Values.mode }} login with {{ .Values.token }}, {{ .Values.pin }}, {{ .Values.id }}."
    job = m.job("bye", ns, crash=True, log=log, spec={"restartPolicy": "OnFailure"})
    job["spec"]["backoffLimit"] = 7  # The stand-in kubelet reports six restarts.
    chart = write_chart(cluster.sandbox.directory, [hook(job, "pre-delete")])
    (chart / "values.yaml").write_text("{mode: regular, token: swordfish, id: 52719348}")
    release = Release(cluster, "app", ns)
    release.helm("install", "app", chart, "--set", "pin=84629173")
    running = cli.start("apply", *release.target, "--yes")
    cluster.wait_until(lambda: cluster.audit.entries(subresource="log"), "the log to be read")

    cluster.patch(job, {"spec": {"backoffLimit": 6}})

    assert "regular login with ***, ***, ***e+07." in running.wait(1).output


def test_a_hook_that_the_server_rejects_is_explained_by_its_fields(cluster, cli):
    ns = cluster.namespace()
    job = m.job("bye", ns, spec={"restartPolicy": PASSWORD})
    release = Release(cluster, "app", ns).install([hook(job, "pre-delete")])

    output = cli("apply", *release.target, "--yes", expect=1).output

    assert "spec.template.spec.restartPolicy" in output
    assert PASSWORD not in output
