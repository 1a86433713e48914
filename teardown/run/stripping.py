"""Removes finalizers that have gone stale, when the user has asked for that."""

import time
from functools import partial
from typing import NamedTuple

from teardown.analysis.liveness import Liveness, State
from teardown.analysis.provenance import is_cluster_made
from teardown.cluster.api import finalizer_removal
from teardown.cluster.errors import ApiError
from teardown.model import kinds
from teardown.model.conventions import NEVER_FORCED, is_built_in_finalizer
from teardown.model.events import Cause
from teardown.model.objects import Obj
from teardown.model.snapshot import Snapshot
from teardown.planner.reach.reach import Why
from teardown.run.admission import Admission
from teardown.run.editing import Editor
from teardown.run.state import Blocked, RunState, each

_CLUSTER_MADE = (kinds.ACCOUNT, kinds.CONFIG_MAP, kinds.ROLE_BINDING, kinds.ENDPOINTS)


class _Suspect(NamedTuple):
    obj: Obj
    finalizer: str
    evidence: object  # The clock starts again whenever this changes.


class Stripper:
    """Stale is a matter of watching: the same dead state, seen throughout `--stale-after`."""

    def __init__(self, run: RunState, editor: Editor, admission: Admission) -> None:
        self._run = run
        self._editor = editor
        self._admission = admission
        self._options = run.plan.options
        self._since: dict[tuple[str, str], tuple[object, float]] = {}
        self.wanted = self._options.strip_finalizers or bool(self._options.force_finalizers)

    def forget(self) -> None:
        """After a look that failed, nothing is known about the time since the last one."""
        self._since.clear()

    async def strip_stale(self) -> None:
        began = time.monotonic()
        suspects = await (await self._run.survey.afresh()).settle(self._suspects)
        earlier, self._since = self._since, {}
        due: dict[str, list[_Suspect]] = {}
        for suspect in suspects:
            key = suspect.obj.uid, suspect.finalizer
            evidence, since = earlier.get(key, (None, 0.0))
            if evidence != suspect.evidence:
                since = time.monotonic()
            self._since[key] = suspect.evidence, since
            if began - since >= self._options.stale_after:
                due.setdefault(suspect.obj.uid, []).append(suspect)
        await each(map(self._strip, due.values()))

    def _suspects(self, snapshot: Snapshot) -> list[_Suspect]:
        run, liveness, found = self._run, Liveness(snapshot), []
        # Not only what is being waited for: a stuck dependent can be what holds its owner.
        places = {(obj.ref.gk, obj.ref.namespace) for obj in run.pending.values()}
        entries = run.context.reach.entries.values()
        places.update(
            (e.obj.ref.gk, e.obj.ref.namespace)
            for e in entries
            if e.obj.finalizers and e.obj.uid not in run.gone
        )
        objects = {obj.uid: obj for place in places for obj in snapshot.objects(*place)}
        ours = [obj for obj in objects.values() if self._is_surely_ours(obj)]
        # What the cluster put in a namespace is in no plan, but can hold it all the same.
        for namespace in [obj.ref.name for obj in ours if obj.ref.gk == kinds.NAMESPACE]:
            ours += (
                o
                for gk in _CLUSTER_MADE
                for o in snapshot.objects(gk, namespace)
                if is_cluster_made(o)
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

    def _is_surely_ours(self, obj: Obj) -> bool:
        """A Pod that only its name ties to the target is awaited, and no more."""
        reach = self._run.context.reach
        entry = reach.entries.get(obj.ref)
        guessed = entry and entry.why == Why.STOPPING and entry.via not in reach
        return self._run.is_ours(obj.uid) and not guessed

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
                return run.tracker.abandon(obj.uid, error)
            except ApiError as error:
                live = await run.reread(obj)
                if live and live.resource_version == obj.resource_version:
                    cause = Cause(
                        "error", f"Could not remove {name} from {obj.ref}", obj.ref, (str(error),)
                    )
                    run.tracker.abandon(obj.uid, Blocked(cause))
                elif live is None or name not in live.finalizers:
                    self._editor.report_stripped(obj, name)  # The reply was lost, or may have been.
                return None
            self._editor.report_stripped(obj, name)
            obj = stripped
        return None
