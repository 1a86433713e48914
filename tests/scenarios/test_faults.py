"""A poor network, a restarting server, and runs that are killed, doubled or interrupted."""

import random
import signal
import socket
import threading

import pytest

from sandbox import manifests as m
from sandbox.faults import CUT, EXPIRE, seeded
from tests.support.faults import HookedRelease, Operator, join_at_write, kill_at_write, relayed

# An undisturbed run makes at least this many, whatever the collector takes over.
WRITES = 20


def write_number(seed, shuffle):
    """Each seed gets a write of its own."""
    return random.Random(shuffle).sample(range(1, WRITES + 1), WRITES)[seed]


def sample(count):
    """The first seed runs in every suite, and the rest under `make soak`."""
    return [0, *(pytest.param(seed, marks=pytest.mark.soak) for seed in range(1, count))]


@pytest.mark.parametrize("seed", sample(8))
def test_one_request_in_ten_fails_and_the_order_holds(cluster, cli, seed):
    operator, chance, expired = Operator(cluster), seeded(seed, 0.1), []

    def choose(request):
        if "continue" in request.query and not expired:  # Too few to leave to chance.
            expired.append(request)
            return EXPIRE
        return chance(request)

    with relayed(cluster, choose, page=5) as (kubeconfig, relay):
        cli(*operator.command, kubeconfig=kubeconfig, expect=0, timeout=180)

    operator.assert_removed_in_order()
    assert expired and len(relay.injected) > 5


def test_every_watch_is_cut_or_expires(cluster, cli):
    ns, faults = cluster.namespace(), random.Random(0)
    web = cluster.apply(m.deployment("web", ns, 2, secrets=["key"], shutdown=1.5))
    key, pods = cluster.apply(m.secret("key", ns)), cluster.wait_ready(web)

    with relayed(cluster, lambda r: faults.choice([CUT, EXPIRE]) if r.is_watch else None) as (
        kubeconfig,
        relay,
    ):
        cli("apply", "deploy/web", "secret/key", "-n", ns, "-y", kubeconfig=kubeconfig, expect=0)

    cluster.audit.assert_order(pods, key)
    assert relay.injected[CUT] + relay.injected[EXPIRE]


def test_the_api_server_restarts_halfway(fresh_cluster, cli):
    cluster = fresh_cluster
    operator, hold = Operator(cluster), f"{cluster.group}/hold"
    held = operator.dams.sluices[0]
    cluster.add_finalizer(cluster.get(held), hold)

    run = cli.start(*operator.command)
    cluster.wait_gone(*operator.dams.sluices[1:])
    cluster.wait_until(lambda: cluster.get(held)["metadata"]["finalizers"] == [hold], "cleanup")
    cluster.sandbox.restart_apiserver()
    cluster.remove_finalizer(cluster.get(held), hold)
    run.wait(expect=0, timeout=180)

    operator.assert_removed_in_order()


@pytest.mark.parametrize("seed", sample(20))
@pytest.mark.parametrize("product", [Operator, HookedRelease])
def test_a_killed_run_is_finished_by_the_same_command(cluster, cli, product, seed):
    installed = product(cluster)
    number = write_number(seed, shuffle=0)

    assert kill_at_write(cluster, cli, installed.command, number, landed=seed % 3 != 2)
    cli(*installed.command, expect=0)

    installed.assert_removed_in_order()


@pytest.mark.parametrize("seed", sample(20))
@pytest.mark.parametrize("product", [Operator, HookedRelease])
def test_two_runs_at_once(cluster, cli, product, seed):
    """The second starts as the first sends a given write."""
    installed = product(cluster)
    number = write_number(seed, shuffle=1)

    for run in join_at_write(cluster, cli, installed.command, number):
        assert run.code == 0

    installed.assert_removed_in_order()


@pytest.mark.parametrize("status", [401, 403, 500])
def test_an_error_never_counts_as_gone(cluster, cli, status):
    ns = cluster.namespace()
    held = cluster.apply(m.secret("held", ns, labels={"a": "b"}, finalizers=[f"{cluster.group}/x"]))
    options = ("-n", ns, "--yes")
    deleted = threading.Event()

    def after_the_delete(request):
        if request.method == "DELETE":
            deleted.set()
        return status if deleted.is_set() and request.method == "GET" else None

    def from_the_start(request):
        return status if "/secrets" in request.path else None

    with (
        relayed(cluster, from_the_start) as (broken, _),
        relayed(cluster, after_the_delete) as (breaking, _),
    ):
        unseen = cli.start("apply", "-l", "a=b", *options, kubeconfig=broken)
        unread = cli.start("apply", "secret/held", *options, kubeconfig=broken)
        unconfirmed = cli(
            "apply", "secret/held", *options, "--timeout=3s", kubeconfig=breaking, expect=1
        )
        results = [unseen.wait(expect=1 if status == 401 else 3), unread.wait(expect=1)]

    assert "Left: Secret" in unconfirmed.stdout
    assert not any("Traceback" in result.stderr for result in (*results, unconfirmed))
    assert len(cluster.audit.deletes(held)) == 1


def test_an_unreachable_cluster_is_one_line(cluster, cli):
    with socket.socket() as closed, socket.create_server(("127.0.0.1", 0)) as silent:
        closed.bind(("127.0.0.1", 0))
        servers = (f"https://127.0.0.1:{s.getsockname()[1]}" for s in (closed, silent))
        runs = [cli.start("plan", "ns/x", kubeconfig=cluster.kubeconfig(server=s)) for s in servers]

        for run in runs:
            (line,) = run.wait(expect=1).stderr.splitlines()
            assert line.startswith("Cannot reach https://127.0.0.1")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_lets_the_write_in_flight_finish_and_starts_no_other(cluster, cli, number):
    ns = cluster.namespace()
    cluster.apply([m.config_map(f"c{n}", ns, labels={"a": "b"}) for n in range(5)])
    arrived, released = threading.Event(), threading.Event()

    def hold_writes(request):
        if request.is_write:
            arrived.set()
            released.wait(60)

    with relayed(cluster, hold_writes) as (kubeconfig, _):
        command = ("apply", "-l", "a=b", "-n", ns, "--yes", "--concurrency", "1")
        run = cli.start(*command, kubeconfig=kubeconfig)
        assert arrived.wait(60)
        run.signal(number)
        run.wait_for_output("Stopping")
        released.set()
        result = run.wait(expect=128 + number)

        assert "Interrupted. Removed 1 object" in result.stdout and "ConfigMap ×4" in result.stdout
        assert len(cluster.audit.writes()) == 1

        arrived.clear()
        released.clear()
        run = cli.start(*command, kubeconfig=kubeconfig)
        assert arrived.wait(60)
        run.signal(number)
        run.wait_for_output("Stopping")
        run.signal(number)
        assert "Interrupted" not in run.wait(expect=128 + number).stdout
        released.set()


def test_an_interrupted_run_lifts_a_fence_whose_owner_it_has_not_deleted(cluster, cli):
    ns, crd = cluster.namespace(), m.crd(cluster.group, "Extension")
    _, owner = cluster.apply([crd, m.obj(crd, "e", ns)])
    cluster.apply(m.secret("kept", ns, owners=[owner]))
    detaching = threading.Event()

    def refuse_to_detach(request):
        if request.method == "PATCH" and "/secrets/" in request.path:
            detaching.set()
            return 503
        return None

    with relayed(cluster, refuse_to_detach) as (kubeconfig, _):
        target = (f"extensions.{cluster.group}/e", "-n", ns, "--cascade=orphan", "--yes")
        run = cli.start("apply", *target, kubeconfig=kubeconfig)
        assert detaching.wait(60)
        run.signal()
        run.wait(expect=130)

    assert cluster.list("ValidatingAdmissionPolicy") == cluster.audit.deletes(owner) == []
