"""Tells what the plan's own controllers made from what someone else did."""

from collections import defaultdict
from functools import cached_property

from teardown.model import conventions, kinds
from teardown.model.objects import Obj
from teardown.model.refs import Ref
from teardown.planner.controllers import holds
from teardown.planner.reach import Why
from teardown.planner.references import References
from teardown.planner.scene import Scene

_FOREIGN = (Why.INSTANCE, Why.CONTENT)


class Origins:
    def __init__(self, scene: Scene) -> None:
        self._scene = scene

    def _is_targeted(self, ref: Ref) -> bool:
        reach = self._scene.reach
        return not any(reach.entries[r].why in _FOREIGN for r in reach.chain(ref) if r in reach)

    @cached_property
    def _own_workloads(self) -> dict[str, Obj]:
        return {w.uid: w for w in self._scene.workloads if self._is_targeted(w.ref)}

    @cached_property
    def _askers(self) -> dict[Ref, list[Ref]]:
        """The target's own workloads and resources, under each object that they ask for."""
        scene, askers = self._scene, defaultdict(list)
        for workload in self._own_workloads.values():
            for part in scene.parts(workload):
                askers[part].append(workload.ref)
        references = References(scene.reach.entries)
        for obj in scene.going(*scene.custom_kinds):
            for referent in references.made_by(obj) if self._is_targeted(obj.ref) else ():
                askers[referent].append(obj.ref)
        return askers

    def makers(self, obj: Obj) -> set[Ref]:
        """The target's objects that made this one at run time, or had it made."""
        scene, ref = self._scene, obj.ref
        if conventions.was_installed(obj):
            return set()
        found = set()
        for workload, grant in scene.grantees(ref.gk, ref.namespace):
            signed = any(scene.controllers.answers_to(workload, w.manager) for w in obj.writers)
            if (signed and grant.creates) or (grant.writes and ref.name in grant.names):
                found.add(workload.ref)
        if ref.gk == kinds.LEASE:
            found.update(w.ref for w in self._own_workloads.values() if holds(w, obj))
        if ref.gk in (kinds.SECRET, kinds.CONFIG_MAP, kinds.CLAIM):
            found.update(self._askers.get(ref, ()))
        return set(filter(self._is_targeted, found))

    def is_remade(self, obj: Obj) -> bool:
        """Whether a planned object has come back at the hands of a controller that wrote it."""
        entry = self._scene.reach.entries.get(obj.ref)
        managers = {writer.manager for writer in entry.obj.writers} if entry else set()
        familiar = any(writer.manager in managers for writer in obj.writers)
        return familiar and not conventions.was_installed(obj)

    def made_during_run(self, obj: Obj) -> bool:
        """Whether the plan's own controllers made an object that the review did not show."""
        grantees = self._scene.grantees(obj.ref.gk, obj.ref.namespace)
        able = any(grant.creates for _, grant in grantees)
        return bool(self.makers(obj)) or (able and self.is_remade(obj))

    def is_own_content(self, obj: Obj) -> bool:
        """Whether an object that goes with its namespace is the target's."""
        scene = self._scene
        home = scene.snapshot.by_ref[kinds.namespace_ref(obj.ref.namespace)]
        if obj.ref in scene.selection.hooks:
            return True
        if obj.ref in scene.own_workloads or scene.reach.is_garbage(obj):
            return True
        if obj.ref.gk == kinds.LEASE and not conventions.was_installed(obj):
            return not self._has_outside_holder(scene.snapshot.detailed([obj])[0])
        # What an earlier orphaning run cut loose looks just like what a controller made.
        if scene.options.orphan:
            return False
        return obj.annotations.get(conventions.GOES_WITH) == home.uid or bool(self.makers(obj))

    def _has_outside_holder(self, lease: Obj) -> bool:
        pods = self._scene.snapshot.known(kinds.POD)
        return any(holds(pod, lease) and pod.ref not in self._scene.reach for pod in pods)
