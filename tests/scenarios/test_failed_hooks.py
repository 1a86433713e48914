"""What is said about a delete hook that cannot run, or that fails."""

from base64 import b64encode

import pytest

from sandbox import manifests as m
from tests.support.charts import Release, hook
from tests.support.diagnoses import gives_up
from tests.support.outcomes import RUN
from tests.support.plans import plan


@pytest.mark.soak
def test_a_hook_whose_account_was_never_made_suggests_skipping_hooks(cluster, cli):
    ns = cluster.namespace()
    app, job = m.config_map("app", ns), m.job("cleanup", ns, account="never-made")
    release = Release(cluster, "app", ns).install([app, hook(job, "pre-delete")])

    assert gives_up(cli, *release.target).mentions("--no-hooks")

    cli("apply", *release.target, "--no-hooks", *RUN, expect=0)
    assert not cluster.existing(app, release.record())


@pytest.mark.soak
@pytest.mark.parametrize("limited", ["count/jobs.batch", "pods"])
def test_a_quota_that_refuses_a_hook_is_named(cluster, cli, limited):
    ns = cluster.namespace()
    app = m.config_map("app", ns)
    release = Release(cluster, "app", ns).install([app, hook(m.job("drain", ns), "pre-delete")])
    quota = cluster.apply(m.obj("ResourceQuota", "budget", ns, spec={"hard": {limited: "0"}}))
    cluster.wait_until(lambda: cluster.get(quota)["status"].get("used"), "the quota's count")

    diagnosis = gives_up(cli, *release.target)

    assert diagnosis.names(quota)
    assert diagnosis.mentions("--no-hooks")
    assert cluster.get(app)


def test_the_base64_of_a_secrets_value_is_masked_in_a_hooks_log(cluster, cli):
    ns, value = cluster.namespace(), "only-in-the-secret"
    encoded = b64encode(value.encode()).decode()
    job = m.job("drain", ns, exit_code=1, log=f"cannot log in with {encoded}")
    chart = [m.secret("app", ns, {"key": value}), hook(job, "pre-delete")]
    release = Release(cluster, "app", ns).install(chart)

    output = cli("apply", *release.target, *RUN, "-o", "json", expect=1).output

    assert "cannot log in with" in output
    assert encoded not in output


def test_a_secret_that_the_hook_mounts_is_masked_though_it_is_not_the_releases(cluster, cli):
    ns, value = cluster.namespace(), "kept-outside-the-chart"
    cluster.apply(m.secret("existing", ns, {"password": value}))
    basic = b64encode(f"root:{value}".encode()).decode()
    job = m.job("drain", ns, exit_code=1, log=f"sent {value} as {basic}", secrets=["existing"])
    release = Release(cluster, "app", ns).install([hook(job, "pre-delete")])

    output = cli("apply", *release.target, *RUN, expect=1).output

    assert "sent *** as" in output
    assert basic[12:24] not in output


def test_the_review_says_that_a_hook_lacks_its_account(cluster, cli):
    ns = cluster.namespace()
    job = m.job("cleanup", ns, account="never-made")
    release = Release(cluster, "app", ns).install([hook(job, "pre-delete")])

    (note,) = plan(cli, *release.target).document["notes"]

    assert "never-made" in note and "--no-hooks" in note
