"""A stand-in for the scheduler and the kubelet. No container runs."""

import itertools
import threading
import time
from dataclasses import dataclass
from urllib.parse import urlsplit

from sandbox import pod_status
from sandbox.client import Client
from sandbox.loopback import HttpsServer
from sandbox.objects import Obj, finalizers_of, is_terminating, ref
from sandbox.pki import Authority
from sandbox.pod_status import RUNNING, State
from sandbox.reconciling import Informer, WorkQueue

NODE = "sandbox"


@dataclass
class _Process:
    ip: str
    started: float
    state: State | None = None
    signalled: float | None = None


class Kubelet:
    """Starts Pods on any Node, but confirms deletions only on its own."""

    def __init__(self, client: Client, host: str, authority: Authority) -> None:
        self.crashes: list[Exception] = []
        # Notified whenever a Pod starts or stops running.
        self.changed = threading.Condition()
        self._client, self._host = client, host
        self._running: dict[str, Obj] = {}
        self._processes: dict[str, _Process] = {}
        # Endpoints may not be loopback, so these come from a range reserved for documentation.
        self._ips = itertools.cycle([f"203.0.113.{octet}" for octet in range(1, 255)])
        self._logs = HttpsServer(host, 0, authority.server_context(host), self._serve_log)
        self._queue = WorkQueue(self._sync, 8, self.crashes)
        self._pods = Informer(client, "Pod", lambda pod: self._queue.add(pod["metadata"]["uid"]))

    def start(self) -> None:
        node = ref("Node", NODE)
        node["metadata"]["labels"] = {"kubernetes.io/hostname": NODE, "kubernetes.io/os": "linux"}
        node["status"] = {
            "conditions": [{"type": "Ready", "status": "True", "reason": "KubeletReady"}],
            "addresses": [{"type": "InternalIP", "address": self._host}],
            "daemonEndpoints": {"kubeletEndpoint": {"Port": self._logs.port}},
        }
        self._client.create(node)
        self._pods.start()

    def stop(self) -> None:
        self._pods.stop()
        self._queue.stop()
        self._logs.stop()

    def running(self, workload: Obj) -> list[Obj]:
        """The workload's Pods that run now, which includes those still shutting down."""
        namespace = workload["metadata"].get("namespace", "default")
        labels = workload["spec"]["template"]["metadata"]["labels"].items()
        with self.changed:
            return [
                pod
                for pod in self._running.values()
                if pod["metadata"]["namespace"] == namespace
                and labels <= pod["metadata"].get("labels", {}).items()
            ]

    def is_running(self, pod: Obj) -> bool:
        return pod["metadata"]["uid"] in self._running

    def _set_running(self, uid: str, pod: Obj | None) -> None:
        with self.changed:
            if pod:
                self._running[uid] = pod
            else:
                self._running.pop(uid, None)
            self.changed.notify_all()

    def _sync(self, uid: str) -> float | None:
        pod = self._pods.objects.get(uid)
        if pod is None:
            self._set_running(uid, None)
            self._processes.pop(uid, None)
            return None
        if not pod["spec"].get("nodeName"):
            self._bind(pod)
            return None
        if uid not in self._processes:
            self._processes[uid] = _Process(next(self._ips), time.monotonic())
        process = self._processes[uid]
        if is_terminating(pod):
            return self._shut_down(pod, process)
        state, changes_in = pod_status.state_at(pod, time.monotonic() - process.started)
        self._enter(pod, process, state)
        return changes_in

    def _bind(self, pod: Obj) -> None:
        if not pod["spec"].get("schedulingGates") and not is_terminating(pod):
            binding = {
                "metadata": {"name": pod["metadata"]["name"], "uid": pod["metadata"]["uid"]},
                "target": {"kind": "Node", "name": _pinned_node(pod) or NODE},
            }
            self._client.api.request("POST", self._client.api.path(pod, "binding"), binding)

    def _enter(self, pod: Obj, process: _Process, state: State) -> None:
        if state != process.state and pod["status"]["phase"] not in ("Succeeded", "Failed"):
            uid = pod["metadata"]["uid"]
            self._set_running(uid, pod if state == RUNNING else None)
            status = pod_status.status(pod, state, process.ip)
            self._client.patch(pod, {"metadata": {"uid": uid}, "status": status}, "status")
            process.state = state

    def _shut_down(self, pod: Obj, process: _Process) -> float | None:
        meta = pod["metadata"]
        if pod["spec"]["nodeName"] != NODE:
            return None
        process.signalled = process.signalled or time.monotonic()
        wanted = float(pod_status.annotation(pod, pod_status.SHUTDOWN, "0"))
        grace = meta.get("deletionGracePeriodSeconds", 0)
        left: float = process.signalled + min(wanted, grace) - time.monotonic()
        if left > 0 and self.is_running(pod):
            return left
        self._set_running(meta["uid"], None)
        if finalizers_of(pod):
            # The object will linger, so it has to say that it has stopped.
            self._enter(pod, process, pod_status.exited(137 if wanted > grace else 0))
        if grace:
            options = {"gracePeriodSeconds": 0, "preconditions": {"uid": meta["uid"]}}
            self._client.api.request("DELETE", self._client.api.path(pod), options)
        return None

    def _serve_log(self, path: str, _body: bytes) -> tuple[int, bytes]:
        wanted = urlsplit(path).path.split("/")[1:4]
        for pod in list(self._pods.objects.values()):
            if wanted == ["containerLogs", pod["metadata"]["namespace"], pod["metadata"]["name"]]:
                if pod_status.annotation(pod, pod_status.PULL_ERROR):
                    return 400, b"container is waiting to start: trying and failing to pull image"
                return 200, pod_status.annotation(pod, pod_status.LOG).encode()
        return 404, b"no such Pod"


def _pinned_node(pod: Obj) -> str | None:
    """The Node that a DaemonSet made this Pod for."""
    affinity = pod["spec"].get("affinity", {}).get("nodeAffinity", {})
    required = affinity.get("requiredDuringSchedulingIgnoredDuringExecution", {})
    terms = required.get("nodeSelectorTerms", ())
    return next((f["values"][0] for term in terms for f in term.get("matchFields", ())), None)
