"""Fixtures. A sandbox boots only when a test asks for one."""

import os
from contextlib import closing
from pathlib import Path

import pytest

from sandbox import Sandbox
from sandbox.inventory import inventory
from tests.support.cli import Cli
from tests.support.cluster import Cluster
from tests.support.sweep import sweep

NO_KUBECONFIG = Path("/nonexistent/kubeconfig")

# The Kubernetes client reads this on import, which comes before any fixture.
os.environ["KUBECONFIG"] = str(NO_KUBECONFIG)


@pytest.fixture(autouse=True)
def no_real_cluster(monkeypatch, tmp_path_factory):
    """Hide the machine's kubeconfig, both by variable and in the home, and in-cluster settings."""
    home = tmp_path_factory.getbasetemp() / "home"
    home.mkdir(exist_ok=True)
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("KUBECONFIG", str(NO_KUBECONFIG))
    monkeypatch.delenv("KUBERNETES_SERVICE_HOST", raising=False)
    monkeypatch.delenv("KUBERNETES_SERVICE_PORT", raising=False)


@pytest.fixture(scope="session")
def sandbox():
    """Shared by the tests of one worker. Ask for `cluster`, which cleans up after a test."""
    with Sandbox() as shared:
        yield shared


@pytest.fixture(scope="session")
def baseline(sandbox):
    return inventory(sandbox.admin)


@pytest.fixture
def cluster(sandbox, baseline):
    try:
        with closing(Cluster(sandbox)) as view:
            yield view
    finally:
        sweep(sandbox.admin, baseline)


@pytest.fixture
def fresh_sandbox():
    with Sandbox() as own:
        yield own


@pytest.fixture
def fresh_cluster(fresh_sandbox):
    with closing(Cluster(fresh_sandbox)) as view:
        yield view


@pytest.fixture
def cli(request, tmp_path_factory):
    """Runs as `tester` on the test's sandbox: the shared one if it has two, or none."""
    kubeconfig = NO_KUBECONFIG
    # Fetching these first also has the command killed before its cluster is cleaned up.
    for name in ("fresh_sandbox", "fresh_cluster", "sandbox", "cluster"):
        if name in request.fixturenames:
            used = request.getfixturevalue(name)
            kubeconfig = getattr(used, "sandbox", used).tester_kubeconfig
    with closing(Cli(kubeconfig, tmp_path_factory.mktemp("cli"))) as runner:
        yield runner
