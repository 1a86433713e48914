"""What the user asked for. A saved plan records it, so that it can be checked again."""

from msgspec import Struct

from teardown.model.recipe import Recipe
from teardown.model.refs import Ref


class Targets(Struct, frozen=True, forbid_unknown_fields=True):
    namespace: str = ""
    namespace_given: bool = False  # By -n, and not by the context.
    namespace_chosen: bool = True  # By -n, the context or the Pod, and not by default.
    names: tuple[str, ...] = ()
    files: tuple[str, ...] = ()
    listed: tuple[Ref, ...] = ()  # What the files held when they were read.
    selectors: tuple[str, ...] = ()
    all_namespaces: bool = False
    api_groups: tuple[str, ...] = ()
    releases: tuple[str, ...] = ()
    operators: tuple[str, ...] = ()
    apps: tuple[str, ...] = ()
    recipes: tuple[str, ...] = ()
    user_recipes: tuple[Recipe, ...] = ()
    recipe_files: tuple[str, ...] = ()  # Where each of those was read from.


class Options(Struct, frozen=True, forbid_unknown_fields=True):
    """The flags that shape a plan."""

    instances: bool = False
    keep: tuple[str, ...] = ()
    cascade: str = "background"
    purge: bool = False
    allow: tuple[str, ...] = ()
    strip_finalizers: bool = False
    force_finalizers: tuple[str, ...] = ()
    stale_after: float = 60.0
    settle: float = 3.0
    require_match: bool = False
    no_hooks: bool = False
    no_recipes: bool = False

    @property
    def orphan(self) -> bool:
        return self.cascade == "orphan"


class ConnectionFlags(Struct, frozen=True):
    """Each means what it means in kubectl."""

    kubeconfig: str | None = None
    context: str | None = None
    namespace: str | None = None
    as_user: str | None = None
    as_groups: tuple[str, ...] = ()
    request_timeout: float = 40.0
