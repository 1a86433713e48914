"""Times commands against a sandbox, until what they remove is really gone."""

import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from threading import Timer

from benchmarks.relay import delayed
from sandbox import Sandbox, wait_until
from sandbox.control_plane import TESTER

Command = Sequence[object]

LIMIT = 240.0
_DISPATCHED = re.compile(
    r'^apiserver_flowcontrol_dispatched_requests_total\{flow_schema="global-default".* (\S+)$', re.M
)
# A child's peak starts at its parent's size, so a small parent has to stand between.
_WATCHER = (
    "import os, sys; pid = os.spawnv(os.P_NOWAIT, sys.argv[2], sys.argv[2:]); "
    "_, status, usage = os.wait4(pid, 0); open(sys.argv[1], 'a').write(f'{usage.ru_maxrss} '); "
    "os._exit(os.waitstatus_to_exitcode(status) % 256)"
)


@dataclass
class Sample:
    seconds: float
    megabytes: float
    requests: int
    finished: bool = True


def measure(
    sandbox: Sandbox,
    round_trip: float,
    commands: Callable[[str], list[Command]],
    is_done: Callable[[], bool],
) -> Sample:
    """`commands` is given the server's address. They run as an RBAC user, one after another."""
    with (
        delayed(sandbox.host, sandbox.port, round_trip) as server,
        tempfile.TemporaryDirectory() as scratch,
    ):
        environment = sandbox.environment(sandbox.kubeconfig(TESTER, server=server))
        peaks, argvs = Path(scratch) / "peaks", commands(server)
        peaks.touch()
        before, began = _requests(sandbox), time.monotonic()
        finished = all(_run(argv, environment, peaks, began + LIMIT) for argv in argvs)
        ended = time.monotonic()
        # The check is not the tool's time, unless it shows that the tool returned too early.
        if finished and not is_done():
            wait_until(is_done, "the objects to go", timeout=LIMIT)
            ended = time.monotonic()
        kilobytes = max(map(int, peaks.read_text().split()), default=0)
        return Sample(ended - began, kilobytes / 1024, _requests(sandbox) - before, finished)


def _run(command: Command, environment: dict[str, str], peaks: Path, deadline: float) -> bool:
    argv = [sys.executable, "-SI", "-c", _WATCHER, str(peaks), *map(str, command)]
    with tempfile.TemporaryFile("w+") as log:
        process = subprocess.Popen(
            argv, env=environment, stdin=subprocess.DEVNULL, stdout=log, stderr=log, process_group=0
        )
        timer = Timer(deadline - time.monotonic(), os.killpg, (process.pid, signal.SIGKILL))
        timer.start()
        try:
            code = process.wait()
        finally:
            timer.cancel()
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
        if code > 0:
            log.seek(0)
            raise RuntimeError(f"{command[0]} exited with {code}:\n{log.read()[-3000:]}")
    return code == 0


def _requests(sandbox: Sandbox) -> int:
    """The server's own count for ordinary users, of whom the tool is the only one."""
    metrics = sandbox.admin.api.open("GET", "/metrics", accept="text/plain").data.decode()
    return round(sum(map(float, _DISPATCHED.findall(metrics))))
