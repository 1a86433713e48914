"""Removes finalizers that have gone stale, when the user has asked for that."""

import time
from functools import partial
from typing import NamedTuple

from teardown.analysis.liveness import Liveness, State
from teardown.analysis.provenance import is_platform_made
from teardown.cluster.api import finalizer_removal
from teardown.cluster.errors import ApiError
from teardown.model import kinds
from teardown.model.conventions import NEVER_FORCED, is_built_in_finalizer
from teardown.model.events import Stripped
from teardown.model.objects import Identity, Obj
from teardown.model.snapshot import Check, Snapshot
from teardown.run.state import Blocked, RunState, each
from teardown.run.writing import Admission

_CLUSTER_MADE = (
    kinds.ACCOUNT,
    kinds.SECRET,
    kinds.QUOTA,
    kinds.CONFIG_MAP,
    kinds.ROLE_BINDING,
    kinds.ENDPOINTS,
)


class _Suspect(NamedTuple):
    obj: Obj
    finalizer: str
    evidence: object  # The clock starts again whenever this changes.


class Stripper:
    """Strips a finalizer once its controller has been seen dead throughout `--stale-after`."""

    def __init__(self, run: RunState, admission: Admission) -> None:
        self._run = run
        self._admission = admission
        self._options = run.plan.options
        self._since: dict[tuple[Identity, str], tuple[object, float]] = {}
        self.wanted = self._options.strip_finalizers or bool(self._options.force_finalizers)

    def forget(self) -> None:
        """After a look that failed, nothing is known about the time since the last one."""
        self._since.clear()

    async def strip_stale(self) -> None:
        began = time.monotonic()
        suspects = await self._run.survey.afresh().settle(self._suspects)
        earlier, self._since = self._since, {}
        due: dict[Identity, list[_Suspect]] = {}
        for suspect in suspects:
            key = suspect.obj.id, suspect.finalizer
            evidence, since = earlier.get(key, (None, 0.0))
            if evidence != suspect.evidence:
                since = time.monotonic()
            self._since[key] = suspect.evidence, since
            if began - since >= self._options.stale_after:
                due.setdefault(suspect.obj.id, []).append(suspect)
        await each(map(self._strip, due.values()))

    def _suspects(self, snapshot: Snapshot) -> list[_Suspect]:
        run, liveness, found = self._run, Liveness(snapshot), []
        # Not only what is being waited for: a stuck dependent can be what holds its owner.
        places = {(obj.ref.gk, obj.ref.namespace) for obj in run.pending.values()}
        planned = (run.snapshot.by_ref[ref] for ref, _ in run.consent.reviewed - run.gone.keys())
        places.update((obj.ref.gk, obj.ref.namespace) for obj in planned if obj.finalizers)
        objects = {obj.id: obj for place in places for obj in snapshot.objects(Check.HINT, *place)}
        ours = [obj for obj in objects.values() if obj.id in run.consent.ours]
        # What the cluster put in a namespace is in no plan, but can hold it all the same.
        for namespace in [obj.ref.name for obj in ours if obj.ref.gk == kinds.NAMESPACE]:
            ours += (
                o
                for gk in _CLUSTER_MADE
                for o in snapshot.objects(Check.HINT, gk, namespace)
                if is_platform_made(snapshot, o)
            )
        for obj in ours:
            for name in obj.finalizers if obj.terminating else ():
                if name in self._options.force_finalizers and name not in NEVER_FORCED:
                    found.append(_Suspect(obj, name, "forced"))
                elif self._options.strip_finalizers and not is_built_in_finalizer(name):
                    verdict = liveness.judge(obj, name)
                    if verdict.state in (State.ABSENT, State.DOWN):
                        found.append(
                            _Suspect(obj, name, (obj.resource_version, liveness.history(verdict)))
                        )
        return found

    async def _strip(self, suspects: list[_Suspect]) -> None:
        run, obj = self._run, suspects[0].obj
        for _, name, evidence in suspects:
            if name not in obj.finalizers:
                continue
            unchanged = [
                {"op": "test", "path": "/metadata/resourceVersion", "value": obj.resource_version}
            ]
            patch = finalizer_removal(obj, name) + ([] if evidence == "forced" else unchanged)
            try:
                stripped = await self._admission.write(
                    obj.ref, "update", partial(run.api.patch, obj, patch)
                )
            except Blocked as error:
                return run.tracker.abandon(obj.id, error)
            except ApiError as error:
                live = await run.reread(obj)
                if live and live.resource_version == obj.resource_version:
                    summary = f"Could not remove {name} from {obj.ref}"
                    failure = await self._admission.failure(obj.ref, summary, error)
                    run.tracker.abandon(obj.id, failure)
                elif live is None or name not in live.finalizers:
                    run.emit(Stripped(obj.ref, name))  # The reply was lost, or may have been.
                return None
            run.emit(Stripped(obj.ref, name))
            obj = stripped
        return None
