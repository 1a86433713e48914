"""A hook may be a list. Each case is also run with Helm, which says what is right."""

import pytest

from sandbox import manifests as m
from tests.support.charts import Release, hook
from tests.support.outcomes import RUN


@pytest.fixture(params=["teardown", pytest.param("helm", marks=pytest.mark.soak)])
def uninstall(request, cli):
    if request.param == "helm":
        return lambda release: release.helm("uninstall", release.name, "--timeout=30s")
    return lambda release: cli("apply", *release.target, *RUN, expect=0)


def listed(items):
    return {"apiVersion": "v1", "kind": "List", "metadata": {}, "items": items}


def jobs_that_succeeded(cluster, ns):
    updates = cluster.audit.entries(resource="jobs", subresource="status", namespace=ns, code=200)
    return {
        job["metadata"]["uid"] for e in updates if (job := e.response)["status"].get("succeeded")
    }


def test_every_item_is_made_before_any_is_awaited(cluster, cli, uninstall):
    ns = cluster.namespace()
    account, job = m.service_account("runner", ns), m.job("drain", ns, account="runner")
    app, both = m.config_map("app", ns), listed([account, job])
    release = Release(cluster, "app", ns)
    release.install([app, hook(both, "pre-delete", delete="hook-succeeded")])

    uninstall(release)

    assert jobs_that_succeeded(cluster, ns)
    cluster.audit.assert_order(job, app)
    assert not cluster.existing(account, job, app, release.record())


def test_items_that_the_install_left_are_replaced(cluster, cli, uninstall):
    ns = cluster.namespace()
    twice = hook(listed([m.job("sync", ns)]), "post-install,pre-delete")
    release = Release(cluster, "app", ns).install([twice])

    uninstall(release)

    assert len(jobs_that_succeeded(cluster, ns)) == 2
    assert not cluster.get(release.record())
