"""Tells what the plan's own controllers made from what someone else did."""

import re
from collections import defaultdict
from functools import cached_property

from teardown.analysis.controllers import holds, is_common
from teardown.analysis.rbac import Grant
from teardown.analysis.references import References
from teardown.model import conventions, kinds
from teardown.model.objects import Obj
from teardown.model.refs import Ref
from teardown.planner.context import PlanContext
from teardown.planner.reach.reach import Why

_FOREIGN = (Why.INSTANCE, Why.CONTENT)
_BYSTANDERS = {"teardown", "kube-scheduler", "calico", "multus", *conventions.CLUSTER_MANAGERS}
_TOKEN = re.compile(r"(\w+)-(?:token|dockercfg)-[a-z0-9]{5}")
_TOKEN_MARKS = (
    "kubernetes.io/service-account.name",
    "openshift.io/internal-registry-auth-token.service-account",
)


class Origins:
    def __init__(self, context: PlanContext) -> None:
        self._context = context

    def _is_targeted(self, ref: Ref) -> bool:
        reach = self._context.reach
        return not any(reach.entries[r].why in _FOREIGN for r in reach.chain(ref) if r in reach)

    @cached_property
    def _own_workloads(self) -> dict[str, Obj]:
        return {w.uid: w for w in self._context.workloads if self._is_targeted(w.ref)}

    @cached_property
    def _askers(self) -> dict[Ref, list[Ref]]:
        """The target's own workloads and resources, under each object that they ask for."""
        context, askers = self._context, defaultdict(list)
        for workload in self._own_workloads.values():
            for part in context.parts(workload):
                askers[part].append(workload.ref)
        references = References(context.reach.entries)
        for obj in context.going(*context.custom_kinds):
            for referent in references.referred_to_by(obj) if self._is_targeted(obj.ref) else ():
                askers[referent].append(obj.ref)
        return askers

    def makers(self, obj: Obj) -> set[Ref]:
        """The target's objects that made this one at run time, or had it made."""
        asked_for = obj.ref.gk in (kinds.SECRET, kinds.CONFIG_MAP, kinds.CLAIM)
        if asked_for and not conventions.was_installed(obj):
            return self._authors(obj).union(self._askers.get(obj.ref, ()))
        return self._authors(obj)

    def _authors(self, obj: Obj) -> set[Ref]:
        context, ref = self._context, obj.ref
        if conventions.was_installed(obj):
            return set()
        grantees = context.grantees(ref.gk, ref.namespace)
        found = {w.ref for w, grant in grantees if grant.writes and ref.name in grant.names}
        # Every writer must be ours: a controller also signs what it merely finalizes.
        managers = {writer.manager for writer in obj.writers} - _BYSTANDERS
        answers_to = context.controllers.answers_to
        if all(any(answers_to(w, manager) for w, _ in grantees) for manager in managers):
            found.update(
                workload.ref
                for workload, grant in grantees
                for manager in managers
                if grant.creates
                and answers_to(workload, manager)
                and not self._is_ambiguous(manager, grant, ref)
            )
        if ref.gk == kinds.LEASE:
            found.update(w.ref for w in self._own_workloads.values() if holds(w, obj))
        return set(filter(self._is_targeted, found))

    def _is_ambiguous(self, manager: str, grant: Grant, ref: Ref) -> bool:
        """Whether another product's controller could have signed with that name."""
        if not is_common(manager):
            return False
        context, controllers = self._context, self._context.controllers
        if kinds.is_custom(ref.group):
            return True
        return not grant.binding.namespace and any(
            rival.ref not in context.reach and controllers.is_called(rival, manager)
            for other in context.access.grants(ref.gk, ref.namespace)
            if other.creates
            for rival in controllers.running_as(other.account)
        )

    def is_remade(self, obj: Obj) -> bool:
        """Whether a planned object has come back at the hands of a controller that wrote it."""
        entry = self._context.reach.entries.get(obj.ref)
        managers = {writer.manager for writer in entry.obj.writers} if entry else set()
        familiar = any(writer.manager in managers for writer in obj.writers)
        return familiar and not conventions.was_installed(obj)

    def made_during_run(self, obj: Obj) -> bool:
        """Whether the plan's own controllers made an object that the review did not show."""
        grantees = self._context.grantees(obj.ref.gk, obj.ref.namespace)
        able = any(grant.creates for _, grant in grantees)
        return bool(self._authors(obj)) or (able and self.is_remade(obj))

    def is_own_content(self, obj: Obj) -> bool:
        """Whether an object that goes with its namespace is the target's."""
        context = self._context
        namespace = context.snapshot.by_ref[kinds.namespace_ref(obj.ref.namespace)]
        if obj.ref in context.selection.hooks or self._is_platform_made(obj):
            return True
        if obj.ref in context.own_workloads or context.reach.is_doomed(obj):
            return True
        if obj.ref.gk == kinds.LEASE and not conventions.was_installed(obj):
            return not self._has_outside_holder(context.snapshot.detailed([obj])[0])
        # What an earlier orphaning run cut loose looks just like what a controller made.
        if context.options.orphan:
            return False
        return obj.annotations.get(conventions.GOES_WITH) == namespace.uid or bool(self.makers(obj))

    def _is_platform_made(self, obj: Obj) -> bool:
        """OpenShift's accounts, and the tokens that it and older clusters give such accounts."""
        ref, known = obj.ref, self._context.snapshot.by_ref
        on_openshift = Ref(*kinds.ROLE_BINDING, ref.namespace, "system:image-builders") in known
        accounts = {"default", "builder", "deployer"} if on_openshift else {"default"}
        token = _TOKEN.fullmatch(ref.name) if ref.gk == kinds.SECRET else None
        account = ref.name if ref.gk == kinds.ACCOUNT else None
        if token and token[1] in map(obj.annotations.get, _TOKEN_MARKS):
            account = token[1]
        return account in accounts and not conventions.was_installed(obj)

    def _has_outside_holder(self, lease: Obj) -> bool:
        pods = self._context.snapshot.known(kinds.POD)
        return any(holds(pod, lease) and pod.ref not in self._context.reach for pod in pods)
