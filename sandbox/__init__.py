"""A real Kubernetes control plane on loopback, for the demo, the tests and the benchmarks."""

from sandbox.cluster import Sandbox
from sandbox.errors import ApiError, SandboxError
from sandbox.objects import ref
from sandbox.waiting import wait_until

__all__ = ["ApiError", "Sandbox", "SandboxError", "ref", "wait_until"]
