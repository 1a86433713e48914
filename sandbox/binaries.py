"""Programs from conda-forge, fetched once into the user's cache."""

import asyncio
import os
import platform
import re
import sys
from pathlib import Path

from sandbox.errors import SandboxError

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "teardown-sandbox"
KUBE = os.environ.get("SANDBOX_KUBE") or "1.34"


def server(program: str) -> Path:
    """kube-apiserver or kube-controller-manager."""
    return _installed("kubernetes-server", KUBE) / program


def etcd() -> Path:
    return _installed("etcd", "3") / "etcd"


def kubectl() -> Path:
    return _installed("kubernetes-client", KUBE) / "kubectl"


def helm(major: int = 3) -> Path:
    return _installed("kubernetes-helm", str(major)) / "helm"


def kube_minor() -> int:
    match = re.fullmatch(r"1\.(\d+)(\.\d+)?", KUBE)
    if not match:
        raise SandboxError(f"SANDBOX_KUBE is {KUBE!r}; give a Kubernetes version such as 1.34.")
    return int(match[1])


def require_supported_platform() -> None:
    if platform.system() != "Linux" or platform.machine() not in ("x86_64", "aarch64"):
        raise SandboxError(
            f"The sandbox runs on Linux (x86_64 or aarch64), and this is {platform.system()} "
            f"{platform.machine()}. Run it in a Linux container or virtual machine."
        )


def _installed(package: str, version: str) -> Path:
    require_supported_platform()
    import fcntl  # Absent on Windows, which has had its message by now.

    prefix = CACHE / f"{package}-{version}"
    # An environment cannot be moved once installed, so a marker commits it.
    marker = prefix / ".complete"
    CACHE.mkdir(parents=True, exist_ok=True)
    with (CACHE / f"{prefix.name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not marker.exists():
            print(f"Fetching {package} {version} into {CACHE}", file=sys.stderr)
            try:
                asyncio.run(_install(f"{package} {version}.*", prefix))
            except Exception as error:  # rattler's errors share no narrower base
                raise SandboxError(
                    f"Could not fetch {package} {version} from conda-forge: {error}"
                ) from error
            marker.touch()
    return prefix / "bin"


async def _install(spec: str, prefix: Path) -> None:
    import rattler

    records = await rattler.solve(
        ["conda-forge"],
        [spec],
        gateway=rattler.Gateway(cache_dir=CACHE / "repodata"),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(records, prefix, cache_dir=CACHE / "packages", show_progress=False)
