import ipaddress
import os
import platform
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from sandbox import Sandbox, SandboxError, binaries, wait_until
from sandbox import manifests as m
from tests.support.sweep import sweep


def tcp_addresses(pids):
    """Both ends of each TCP socket that these processes hold, listening or connected."""
    held = set()
    for pid in pids:
        for descriptor in Path(f"/proc/{pid}/fd").iterdir():
            with suppress(FileNotFoundError):
                held.add(str(descriptor.readlink()))
    for table in Path("/proc/net").glob("tcp*"):
        for row in map(str.split, table.read_text().splitlines()[1:]):
            if f"socket:[{row[9]}]" in held:
                listening = row[3] == "0A"
                for end in row[1:2] if listening else row[1:3]:
                    yield ipaddress.ip_address(bytes.fromhex(end.split(":")[0])[::-1])


def is_alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


def test_every_socket_is_on_loopback(cluster):
    addresses = set(tcp_addresses([os.getpid(), *cluster.sandbox.processes.pids]))

    assert ipaddress.ip_address(cluster.sandbox.host) in addresses
    assert [address for address in addresses if not address.is_loopback] == []


def test_killing_the_parent_leaves_no_process_and_no_file(pytestconfig):
    script = (
        "from sandbox import Sandbox\n"
        "with Sandbox() as s:\n"
        "    print(s.directory, *s.processes.pids, flush=True)\n"
        "    input()"
    )
    with subprocess.Popen(
        [sys.executable, "-c", script],
        cwd=pytestconfig.rootpath,
        env=os.environ | {"XDG_CACHE_HOME": str(binaries.CACHE.parent)},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as parent:
        directory, *pids = parent.stdout.readline().split()
        assert [is_alive(pid) for pid in pids] == [True] * 5
        parent.kill()

    wait_until(lambda: not any(map(is_alive, pids)), "the control plane to end")
    assert not Path(directory).exists()


def test_the_sweep_clears_what_would_block_a_later_test(cluster, baseline):
    ns = cluster.namespace()
    dead = m.service("dead", ns)
    crd = m.crd(cluster.group, "Weir", versions=["v1", "v2"])
    stuck = [m.obj(kind, "a", ns, finalizers=["example.org/x"]) for kind in (crd, "ConfigMap")]
    mess = cluster.apply([crd, stuck, m.deployment("slow", ns, shutdown=30)])
    mess += cluster.wait_ready(mess[-1])
    blockers = [
        m.crd(cluster.group, "Weir", versions=["v1", "v2"], conversion=m.client_config(dead)),
        m.webhook_configuration(ns, m.client_config(dead), "*", "*", "UPDATE DELETE"),
        m.api_service(f"metrics.{cluster.group}", dead),
    ]
    cluster.apply([dead, blockers])

    sweep(cluster, baseline)

    assert cluster.existing(mess, blockers) == []


def test_an_unsupported_platform_is_told_so(monkeypatch):
    monkeypatch.setattr(platform, "system", lambda: "Darwin")

    with pytest.raises(SandboxError, match=r"runs on Linux.*this is Darwin"), Sandbox():
        pass
