"""Times `--help` and tab completion against importing click."""

import os
import statistics
import subprocess
import sys
import time

from sandbox.commands import TEARDOWN

_RUNS = 30
_COMPLETING = {
    "_TEARDOWN_COMPLETE": "bash_complete",
    "TYPED": "teardown apply --al",
    "REPLACED": "--al",
}


def startup_times() -> dict[str, float]:
    commands = {
        "import click": ([sys.executable, "-c", "import click"], {}),
        "teardown --help": ([str(TEARDOWN), "--help"], {}),
        "tab completion": ([str(TEARDOWN)], _COMPLETING),
    }
    times: dict[str, list[float]] = {name: [] for name in commands}
    for _ in range(_RUNS):
        for name, (argv, settings) in commands.items():
            environment = os.environ | {"KUBECONFIG": os.devnull} | settings
            began = time.monotonic()
            subprocess.run(argv, env=environment, capture_output=True, check=True)
            times[name].append(time.monotonic() - began)
    return {name: statistics.median(taken) for name, taken in times.items()}
