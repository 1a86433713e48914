"""Reads RBAC: which accounts may touch which objects."""

from collections.abc import Callable, Iterator
from functools import cache
from typing import NamedTuple

from teardown.model import kinds
from teardown.model.objects import Json, Obj, selects
from teardown.model.refs import GroupKind, Ref
from teardown.model.snapshot import Caller, Check, Snapshot

_ACCOUNT_USER = "system:serviceaccount:"
_ACCOUNTS_GROUP = "system:serviceaccounts"
WRITE = frozenset({"update", "patch", "*"})
_CREATE = frozenset({"create", "*"})


class Grant(NamedTuple):
    """What one rule, through one binding, lets an account do with a kind."""

    account: Ref  # An empty name, or namespace too, stands for all accounts there.
    binding: Ref
    role: Ref
    verbs: frozenset[str]
    explicit: bool  # The rule names the group or the resource, and is not `*` on `*`.
    names: tuple[str, ...]

    def reaches(self, name: str) -> bool:
        return not self.names or name in self.names

    @property
    def writes(self) -> bool:
        return bool(self.verbs & WRITE)

    @property
    def deletes(self) -> bool:
        return not self.verbs.isdisjoint({"delete", "*"})

    @property
    def creates(self) -> bool:
        return bool(self.verbs & _CREATE)


def subjects_for(account: Ref) -> tuple[Ref, ...]:
    """The subjects that stand for an account: itself, and its two groups."""
    return account, Ref(*kinds.ACCOUNT, account.namespace, ""), Ref(*kinds.ACCOUNT, "", "")


def account_of_user(user: str) -> Ref | None:
    if not user.startswith(_ACCOUNT_USER):
        return None
    namespace, _, name = user.removeprefix(_ACCOUNT_USER).partition(":")
    return Ref(*kinds.ACCOUNT, namespace, name)


def user_of(account: Ref) -> str:
    return f"{_ACCOUNT_USER}{account.namespace}:{account.name}"


def accounts(binding: Obj) -> Iterator[Ref]:
    for subject in binding.each("subjects"):
        kind, name = subject.get("kind"), subject.get("name", "")
        if kind == "ServiceAccount":
            yield Ref(*kinds.ACCOUNT, subject.get("namespace") or binding.ref.namespace, name)
        elif kind == "User" and (account := account_of_user(name)):
            yield account
        elif kind == "Group" and name.startswith(_ACCOUNTS_GROUP):
            yield Ref(*kinds.ACCOUNT, name.removeprefix(_ACCOUNTS_GROUP).lstrip(":"), "")


def binds(binding: Obj, caller: Caller) -> bool:
    """Whether a binding singles out the caller, as one for everybody does not."""
    groups = set(caller.groups) - {"system:authenticated"}
    return account_of_user(caller.user) in set(accounts(binding)) or any(
        subject["name"] == caller.user if subject["kind"] == "User" else subject["name"] in groups
        for subject in binding.each("subjects")
        if subject["kind"] != "ServiceAccount"
    )


def role_ref(binding: Obj) -> Ref:
    kind, name = binding.field("roleRef", "kind"), binding.field("roleRef", "name")
    namespace = binding.ref.namespace if kind == "Role" else ""
    return Ref(kinds.RBAC_GROUP, kind or "", namespace, name or "")


class Rbac:
    """The cluster's bindings and roles, read as they are needed."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        self._grants: Callable[[GroupKind, str], list[Grant]] = cache(self._grants_made_in)
        self.bindings_in: Callable[[str], list[Obj]] = cache(self._bindings_in)
        self.members: Callable[[Ref], list[Ref]] = cache(self._members)

    def _bindings_in(self, namespace: str) -> list[Obj]:
        """A namespace's RoleBindings, or the ClusterRoleBindings for the empty one."""
        self._snapshot.bodies(
            Check.CONTROLLERS, kinds.ROLES if namespace else [kinds.CLUSTER_ROLE], namespace
        )
        binding = kinds.ROLE_BINDING if namespace else kinds.CLUSTER_ROLE_BINDING
        return self._snapshot.bodies(Check.CONTROLLERS, [binding], namespace)

    def is_readable(self, namespace: str) -> bool:
        wanted = [(kinds.CLUSTER_ROLE, ""), (kinds.CLUSTER_ROLE_BINDING, "")]
        wanted += [(kinds.ROLE, namespace), (kinds.ROLE_BINDING, namespace)] if namespace else []
        return not any([self._snapshot.unlisted(gk, scope, bodies=True) for gk, scope in wanted])

    def rules(self, binding: Obj) -> list[Json]:
        self.bindings_in(binding.ref.namespace)
        role = self._snapshot.by_ref.get(role_ref(binding))
        return role.each("rules") if role else []

    def roles(self, binding: Obj) -> list[Ref]:
        """A binding's role, and the roles aggregated into it."""
        self.bindings_in(binding.ref.namespace)
        return [role_ref(binding), *self.members(role_ref(binding))]

    def _members(self, ref: Ref) -> list[Ref]:
        role = self._snapshot.by_ref.get(ref)
        selectors = role.each("aggregationRule", "clusterRoleSelectors") if role else []
        parts = self._snapshot.known(kinds.CLUSTER_ROLE) if selectors else []
        return [part.ref for part in parts if any(selects(s, part.labels) for s in selectors)]

    def grants(self, gk: GroupKind, namespace: str) -> list[Grant]:
        """Every grant to a ServiceAccount that concerns this kind in this namespace."""
        return self._grants(gk, "") + (self._grants(gk, namespace) if namespace else [])

    def _grants_made_in(self, gk: GroupKind, namespace: str) -> list[Grant]:
        kind = self._snapshot.catalog.get(gk)
        return [
            Grant(account, binding.ref, role_ref(binding), *terms)
            for binding in self.bindings_in(namespace)
            if kind and (holders := list(accounts(binding)))
            for rule in self.rules(binding)
            if (terms := terms_for(rule, kind))
            for account in holders
        ]


def terms_for(rule: Json, kind: kinds.Kind) -> tuple[frozenset[str], bool, tuple[str, ...]] | None:
    """What one RBAC rule says about a kind: its verbs, whether it is explicit, and its names."""
    groups, resources = rule.get("apiGroups") or (), rule.get("resources") or ()
    if kind.group not in groups and "*" not in groups:
        return None
    names = tuple(rule.get("resourceNames") or ())
    if kind.plural in resources or "*" in resources:
        return frozenset(rule["verbs"]), kind.group in groups or kind.plural in resources, names
    # The status of a built-in kind lets its writer change finalizers too.
    if f"{kind.plural}/status" in resources and not kinds.is_custom(kind.group):
        return frozenset(rule["verbs"]), True, names
    if any(resource.startswith(f"{kind.plural}/") for resource in resources):
        return frozenset(), True, names
    return None
