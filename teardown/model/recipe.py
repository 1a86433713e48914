"""The recipe format: what live state cannot tell about removing a product."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from teardown.model.objects import Json
from teardown.model.selectors import Selector

Text = Annotated[str, Meta(min_length=1)]
Selectors = Annotated[tuple[Selector, ...], Meta(min_length=1)]


class Part(
    Struct,
    frozen=True,
    kw_only=True,
    omit_defaults=True,
    forbid_unknown_fields=True,
    rename="camel",
):
    pass


class Clause(Part, frozen=True, kw_only=True):
    why: Text
    when: Annotated[
        tuple[Selector, ...], Meta(description="applies only if the plan removes one of these")
    ] = ()
    unless: Annotated[
        tuple[Selector, ...], Meta(description="does not apply if the plan removes one of these")
    ] = ()


class Keep(Clause, frozen=True, kw_only=True):
    """Leaves objects that the plan would otherwise take."""

    objects: Selectors


class Also(Clause, frozen=True, kw_only=True):
    """Adds objects to the target."""

    objects: Selectors


class Detach(Clause, frozen=True, kw_only=True):
    """Cuts the plan's objects loose from their owners, so that they go in their own order."""

    objects: Selectors


class Refuse(Clause, frozen=True, kw_only=True):
    """Refuses the plan while any of these objects exists."""

    objects: Selectors
    risk: Annotated[
        Literal["in-use", "managed-data"] | None, Meta(description="lets `--allow` waive it")
    ] = None


class Destroys(Clause, frozen=True, kw_only=True):
    """Names what this route destroys, which takes `--allow managed-data`."""

    objects: Selectors
    inventory: Annotated[
        Text | None, Meta(description="path to the list of what each of the objects manages")
    ] = None
    namesake: Annotated[
        Text | None, Meta(description="`Kind.group` of which each manages the one with its name")
    ] = None


class BaseStep(Clause, frozen=True, kw_only=True, tag_field="do"):
    served_by: Annotated[
        tuple[Selector, ...], Meta(description="workloads that must be running for this step")
    ] = ()


class DeleteStep(BaseStep, frozen=True, kw_only=True, tag="delete"):
    """Fixes the place of objects that are already in the plan."""

    objects: Selectors
    before_instances: Annotated[
        bool, Meta(description="CRDs go first, and take their instances along")
    ] = False


class PatchStep(BaseStep, frozen=True, kw_only=True, tag="patch"):
    """Sends a merge patch, and reads the result back."""

    objects: Selectors
    merge: Annotated[Json, Meta(min_length=1)]


class WaitStep(BaseStep, frozen=True, kw_only=True, tag="wait"):
    """Waits until no object matches."""

    until_none: Selectors
    nudge: Annotated[
        Text | None, Meta(description="annotation to keep changing on the objects that match")
    ] = None
    quiet_for: Annotated[
        float, Meta(ge=0, description="seconds with no match, for work that starts after a delay")
    ] = 0
    namespaces_from_env: Annotated[
        Text | None, Meta(description="variable of `servedBy` that lists the namespaces to look in")
    ] = None


class StopStep(BaseStep, frozen=True, kw_only=True, tag="stop"):
    """Scales workloads to nothing, and waits for their Pods."""

    objects: Selectors


class ReleaseStep(BaseStep, frozen=True, kw_only=True, tag="release"):
    """Removes the named finalizers."""

    objects: Selectors
    finalizers: Annotated[tuple[Text, ...], Meta(min_length=1)]


class JobStep(BaseStep, frozen=True, kw_only=True, tag="job"):
    """Runs a Job to success, then removes it."""

    name: Annotated[str, Meta(pattern="^[a-z0-9][-a-z0-9]*$")]
    namespace: Text
    spec: Annotated[Json, Meta(min_length=1, description="a JobSpec")]


class HooksStep(BaseStep, frozen=True, kw_only=True, tag="hooks"):
    """Fixes the place of the pre-delete hooks of the Helm release that holds these objects."""

    objects: Selectors


RecipeStep = DeleteStep | PatchStep | WaitStep | StopStep | ReleaseStep | JobStep | HooksStep


class Route(Part, frozen=True, kw_only=True):
    also: tuple[Also, ...] = ()
    keep: tuple[Keep, ...] = ()
    detach: tuple[Detach, ...] = ()
    refuse: tuple[Refuse, ...] = ()
    destroys: tuple[Destroys, ...] = ()
    steps: tuple[RecipeStep, ...] = ()


class Recipe(Part, frozen=True, kw_only=True):
    format: Literal[1]
    name: Annotated[str, Meta(pattern="^[a-z0-9][-a-z0-9]*$")]
    summary: Text
    upstream: Annotated[str, Meta(description="the version that it was written from")] = ""
    match: Annotated[Selectors, Meta(description="applies if the plan removes one of these")]
    select: Annotated[tuple[Selector, ...], Meta(description="what `--recipe` removes")] = ()
    preserve: Route = Route()
    destroy: Annotated[Route | None, Meta(description="taken with `--purge`")] = None
