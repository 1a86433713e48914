"""Stand-in controllers, which have only the life and the rights of the workload they play."""

import threading
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from datetime import UTC, datetime
from functools import partial
from typing import Any, Self

import urllib3

from sandbox import manifests
from sandbox.api import Api
from sandbox.client import Client
from sandbox.cluster import Sandbox
from sandbox.errors import ApiError, SandboxError
from sandbox.objects import Kind, Obj, finalizers_of, is_terminating, ref
from sandbox.reconciling import Informer, WorkQueue


class _PodApi(Api):
    """Sends nothing once its Pod has stopped."""

    def __init__(self, sandbox: Sandbox, token: str, agent: str, alive: Callable[[], bool]) -> None:
        super().__init__(sandbox.server, sandbox.authority.cert, token, agent)
        self._alive = alive

    def open(self, *args: Any, **options: Any) -> urllib3.BaseHTTPResponse:
        if not self._alive():
            raise ApiError(0, "the controller's Pod has stopped")
        return super().open(*args, **options)


class Process(Client):
    """One life of a controller: a client with the token of `pod`, until that Pod stops."""

    def __init__(self, sandbox: Sandbox, pod: Obj, name: str) -> None:
        self.pod = pod
        self.ended = threading.Event()
        spec, meta = pod["spec"], pod["metadata"]
        account = ref("ServiceAccount", spec["serviceAccountName"], meta["namespace"])

        def alive() -> bool:
            return sandbox.kubelet.is_running(pod) and not self.ended.is_set()

        super().__init__(_PodApi(sandbox, sandbox.admin.token(account, pod=pod), name, alive))

    def sleep(self, seconds: float) -> None:
        """Abandons the current reconcile if the Pod stops meanwhile."""
        if self.ended.wait(seconds):
            raise ApiError(0, "the controller's Pod has stopped")


# May return the seconds after which to be called again.
Reconcile = Callable[[Process, Obj], float | None]


class Controller:
    """Plays the program in a workload's Pods. Declare its work, then `start()` it.

    The workload is a manifest, and need not exist yet. `name` is the field manager and user agent.
    """

    def __init__(self, sandbox: Sandbox, workload: Obj, name: str | None = None) -> None:
        self.workload = workload
        self.name = name or workload["metadata"]["name"]
        account = workload["spec"]["template"]["spec"].get("serviceAccountName", "default")
        self._namespace = workload["metadata"].get("namespace", "default")
        self.user = manifests.username(ref("ServiceAccount", account, self._namespace))
        self._sandbox = sandbox
        self._duties: list[Callable[[Process, ExitStack], None]] = []
        self._crashes: list[Exception] = []
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._supervise, daemon=True)

    def watch(
        self,
        kind: Kind,
        reconcile: Reconcile,
        *,
        namespace: str | None = None,
        workers: int = 16,
        owns: Sequence[Kind] = (),
    ) -> Self:
        """Reconcile each object when it changes, or when a dependent of a kind in `owns` does."""

        def begin(process: Process, running: ExitStack) -> None:
            def handle(uid: str) -> float | None:
                obj = primary.objects.get(uid)
                return reconcile(process, obj) if obj else None

            def wake(obj: Obj) -> None:
                queue.add(obj["metadata"]["uid"])

            def wake_owners(obj: Obj) -> None:
                for owner in obj["metadata"].get("ownerReferences", ()):
                    queue.add(owner["uid"])

            queue = self._queue(handle, workers, running)
            primary = Informer(process, kind, wake, namespace)
            for informer in primary, *(Informer(process, k, wake_owners, namespace) for k in owns):
                informer.start()
                running.callback(informer.stop)

        return self._add(begin)

    def finalize(
        self,
        kind: Kind,
        finalizer: str,
        *,
        delay: float = 0,
        on_cleanup: Callable[[Process, Obj], object] | None = None,
        on_live: Reconcile | None = None,
        **watch_options: Any,
    ) -> Self:
        """Hold each object with `finalizer`; on deletion take `delay`, clean up, and let go.

        `on_cleanup` may return False to hold on and be asked again.
        """
        cleaned: set[str] = set()

        def reconcile(process: Process, obj: Obj) -> float | None:
            if not is_terminating(obj):
                process.add_finalizer(obj, finalizer)
                return on_live(process, obj) if on_live else None
            if finalizer in finalizers_of(obj) and obj["metadata"]["uid"] not in cleaned:
                process.sleep(delay)
                if on_cleanup and on_cleanup(process, obj) is False:
                    return 0.1
                cleaned.add(obj["metadata"]["uid"])
            process.remove_finalizer(obj, finalizer)
            return None

        return self.watch(kind, reconcile, **watch_options)

    def every(self, seconds: float, action: Callable[[Process], object]) -> Self:
        """Run `action` when the Pod starts, and then at this interval."""

        def tick(process: Process, _key: str) -> float:
            action(process)
            return seconds

        return self._add(
            lambda process, running: self._queue(partial(tick, process), 1, running).add("tick")
        )

    def hold_lease(self, name: str) -> Self:
        """Renew a leader-election Lease, remaking it if it is deleted, as real managers do."""

        def renew(process: Process) -> None:
            meta = process.pod["metadata"]
            spec = {
                "holderIdentity": f"{meta['name']}_{meta['uid']}",
                "leaseDurationSeconds": 15,
                "renewTime": datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ"),
            }
            process.apply(manifests.obj("Lease", name, self._namespace, spec=spec))

        return self.every(2, renew)

    def start(self) -> Self:
        self._thread.start()
        return self

    def stop(self) -> None:
        """Returns once nothing more can be written. Raises what a callback raised, if one did."""
        with self._sandbox.kubelet.changed:
            self._stopped.set()
            self._sandbox.kubelet.changed.notify_all()
        if self._thread.is_alive():
            self._thread.join()
        if self._crashes:
            raise self._crashes.pop(0)

    def _add(self, duty: Callable[[Process, ExitStack], None]) -> Self:
        if self._thread.ident:
            raise SandboxError("Declare all of a controller's work before starting it.")
        self._duties.append(duty)
        return self

    def _queue(
        self, handle: Callable[[str], float | None], workers: int, running: ExitStack
    ) -> WorkQueue:
        queue = WorkQueue(handle, workers, self._crashes)
        running.callback(queue.stop)
        return queue

    def _supervise(self) -> None:
        kubelet = self._sandbox.kubelet
        while True:
            with kubelet.changed:
                self._await(lambda: bool(kubelet.running(self.workload)))
                if self._stopped.is_set():
                    return
                pod = kubelet.running(self.workload)[0]
            try:
                self._live_in(pod)
            except ApiError:  # No token: the account has gone, or the server is down.
                self._stopped.wait(0.5)

    def _live_in(self, pod: Obj) -> None:
        process = Process(self._sandbox, pod, self.name)
        with ExitStack() as running:
            running.callback(process.api.close)
            for begin in self._duties:
                begin(process, running)
            running.callback(process.ended.set)
            self._await(lambda: not self._sandbox.kubelet.is_running(pod))

    def _await(self, condition: Callable[[], bool]) -> None:
        with self._sandbox.kubelet.changed:
            self._sandbox.kubelet.changed.wait_for(lambda: self._stopped.is_set() or condition())
