"""Judges whether anything is left to clear a finalizer."""

import re
from datetime import datetime
from enum import StrEnum, auto
from typing import NamedTuple

from teardown.analysis import infrastructure, workloads
from teardown.analysis.controllers import Controllers, adders, holds, is_common
from teardown.model import kinds, platforms
from teardown.model.objects import Obj, by_ref
from teardown.model.snapshot import Check, Snapshot

_CLOCK_SKEW = 30


class State(StrEnum):
    ALIVE = auto()
    BARRED = auto()  # Running, but without the permission to clear it.
    DOWN = auto()
    ABSENT = auto()
    UNKNOWN = auto()


class Verdict(NamedTuple):
    state: State
    controllers: tuple[Obj, ...] = ()


class Liveness:
    """Tells whether a finalizer's controller is alive, down, absent or out of sight."""

    def __init__(self, snapshot: Snapshot, controllers: Controllers | None = None) -> None:
        self.snapshot = snapshot
        self._controllers = controllers or Controllers(snapshot)
        self._verdicts: dict[object, Verdict] = {}

    def judge(self, obj: Obj, finalizer: str) -> Verdict:
        grants = tuple(self._controllers.writers_of(obj))
        key = (obj.ref.gk, obj.ref.namespace, finalizer, tuple(adders(obj, finalizer)), grants)
        if key not in self._verdicts:
            self._verdicts[key] = self._judge(obj, finalizer)
        return self._verdicts[key]

    def _judge(self, obj: Obj, finalizer: str) -> Verdict:
        snapshot = self.snapshot
        candidates = self._controllers.of_finalizer(obj, finalizer)
        ranked = [c.workload for c in sorted(candidates, key=lambda c: -c.evidence)]
        if running := [w for w in ranked if workloads.is_running(snapshot, w)]:
            return Verdict(State.ALIVE, tuple(running))
        if leases := self.held_from_outside(obj, finalizer):
            return Verdict(State.ALIVE, tuple(leases))
        namespaces = {grant.account.namespace for grant in self._controllers.writers_of(obj)}
        places = [
            (kinds.LEASE, ""),
            *((gk, namespace) for gk in kinds.WORKLOADS for namespace in namespaces),
        ]
        hidden = [snapshot.unlisted(gk, namespace, bodies=True) for gk, namespace in places]
        if any(hidden) or not self._controllers.rbac.is_readable(obj.ref.namespace):
            return Verdict(State.UNKNOWN)
        if platforms.run_by(finalizer):
            return Verdict(State.UNKNOWN)
        if ranked:
            return Verdict(State.DOWN, tuple(ranked))
        lookalikes = self._lookalikes(obj, finalizer)
        if running := [w for w in lookalikes if workloads.is_running(snapshot, w)]:
            return Verdict(State.BARRED, tuple(running))
        return Verdict(State.DOWN, tuple(lookalikes)) if lookalikes else Verdict(State.ABSENT)

    def judge_provisioner(self, volume: Obj) -> State:
        """Any workload that may delete volumes counts, since few say which they serve."""
        snapshot, name = self.snapshot, infrastructure.provisioner(volume)
        able = [candidate.workload for candidate in self._controllers.of_volume(volume)]
        # A provisioner takes a Lease by its own name, wherever it runs.
        leases = snapshot.objects(Check.CONTROLLERS, kinds.LEASE, bodies=True)
        held = (each for each in leases if each.ref.name == re.sub(r"[^a-zA-Z0-9-]", "-", name))
        if any(workloads.may_be_running(snapshot, w) for w in able) or any(
            map(self._is_renewed, held)
        ):
            return State.ALIVE
        is_outside = platforms.run_by(name) or name.startswith("kubernetes.io/")
        is_hidden = snapshot.unlisted(kinds.LEASE, "", bodies=True)
        if is_outside or is_hidden or not self._controllers.rbac.is_readable(""):
            return State.UNKNOWN
        return State.DOWN if able else State.ABSENT

    def held_from_outside(self, obj: Obj, finalizer: str) -> list[Obj]:
        """Leases that the finalizer's author keeps renewing, and not as a workload's account."""
        managers = set(adders(obj, finalizer))
        return [
            lease
            for lease in by_ref(self.snapshot.objects(Check.CONTROLLERS, kinds.LEASE, bodies=True))
            if managers.intersection(writer.manager for writer in lease.writers)
            and self._is_renewed(lease)
            and not self._is_held_by_workload(lease)
        ]

    def _is_renewed(self, lease: Obj) -> bool:
        renewed = lease.field("spec", "renewTime")
        lasts = (lease.field("spec", "leaseDurationSeconds") or 0) + _CLOCK_SKEW
        return bool(renewed and lease.field("spec", "holderIdentity")) and (
            datetime.fromisoformat(renewed).timestamp() + lasts > self.snapshot.now
        )

    def _is_held_by_workload(self, lease: Obj) -> bool:
        present = self.snapshot.bodies(Check.CONTROLLERS, kinds.WORKLOADS, lease.ref.namespace)
        grants = self._controllers.writers_of(lease)
        permitted = {w.ref for grant in grants for w in self._controllers.running_as(grant.account)}
        # A holder that runs, with no right to the Lease, is using other credentials.
        return any(
            workload.ref in permitted or not workloads.is_running(self.snapshot, workload)
            for workload in present
            if holds(workload, lease)
        )

    def _lookalikes(self, obj: Obj, finalizer: str) -> list[Obj]:
        managers = [m for m in adders(obj, finalizer) if not is_common(m)]
        services = (kinds.DEPLOYMENT, kinds.STATEFUL_SET, kinds.DAEMON_SET)
        return [
            workload
            for workload in by_ref(
                self.snapshot.bodies(Check.CONTROLLERS, services) if managers else []
            )
            if any(self._controllers.is_called(workload, manager) for manager in managers)
        ]

    def history(self, verdict: Verdict) -> tuple[object, ...]:
        """Changes whenever a controller's Pod has been ready, however briefly, since last time."""
        pods = (pod for w in verdict.controllers for pod in workloads.pods(self.snapshot, w))
        return tuple((pod.uid, pod.condition("Ready").get("lastTransitionTime")) for pod in pods)
