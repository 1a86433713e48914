"""Turns a route's steps into tasks and needs, each step after the one before it."""

from collections.abc import Iterator
from fnmatch import fnmatchcase

from teardown.model import kinds, words
from teardown.model.actions import Action, Hook, Patch, Release, Run, Sealed, Stop, Wait
from teardown.model.conventions import custom_finalizers
from teardown.model.objects import Obj, dig
from teardown.model.plan import Remedy, Risk
from teardown.model.recipe import (
    DeleteStep,
    JobStep,
    PatchStep,
    Recipe,
    RecipeStep,
    ReleaseStep,
    Route,
    WaitStep,
)
from teardown.model.refs import Ref
from teardown.planner import workloads
from teardown.planner.findings import Finding, Need, Note, Strength, Task
from teardown.planner.recipes.finding import applies, find
from teardown.planner.risks.common import chains
from teardown.planner.scene import Scene
from teardown.planner.sparing import held_by


def sequence(recipe: Recipe, route: Route, scene: Scene) -> Iterator[Finding]:
    previous: set[Ref] = set()
    for number, step in enumerate(route.steps, 1):
        if not applies(scene, step):
            continue
        servers = find(scene, step.served_by, "cluster")
        alive = any(workloads.is_running(scene.snapshot, server) for server in servers)
        if step.served_by and not alive:
            yield from _without_controller(recipe, step, scene)
            if isinstance(step, WaitStep):
                continue

        if isinstance(step, DeleteStep):
            starts = {obj.ref for obj in find(scene, step.objects, "plan")}
            ends = scene.families(starts) | {i.ref for i in _instances(scene, step)}
        elif action := _action(scene, step, servers):
            task = Task(f"{recipe.name} {number}", _title(action), action)
            starts = ends = {task.ref}
            yield task
            yield Need(
                starts,
                _outlives(scene, action),
                f"after recipe {recipe.name} is done with it",
                Strength.RECIPE,
            )
        else:
            continue
        if starts:
            yield Need(
                previous - starts, starts, f"recipe {recipe.name}: {step.why}", Strength.RECIPE
            )
            reason = f"after what it serves, by recipe {recipe.name}"
            yield Need(ends, [server.ref for server in servers], reason, Strength.RECIPE)
            previous = ends


def released(scene: Scene, step: RecipeStep) -> set[tuple[Ref, str]]:
    """The finalizers that a step removes, or waits to see removed."""
    if isinstance(step, ReleaseStep):
        groups = [(find(scene, step.objects, "plan"), step.finalizers)]
    elif isinstance(step, WaitStep):
        groups = [
            (find(scene, [s], "cluster"), (s.finalizer,)) for s in step.until_none if s.finalizer
        ]
    else:
        groups = []
    return {
        (obj.ref, name)
        for objects, patterns in groups
        for obj in objects
        for name in custom_finalizers(obj)
        if any(fnmatchcase(name, pattern) for pattern in patterns)
    }


def _instances(scene: Scene, step: DeleteStep) -> list[Obj]:
    crds = find(scene, step.objects, "plan") if step.before_instances else []
    return [obj for crd in crds if crd.ref.gk == kinds.CRD for obj in held_by(scene.snapshot, crd)]


def _action(scene: Scene, step: RecipeStep, servers: list[Obj]) -> Action | None:
    if isinstance(step, WaitStep):
        return Wait(step.until_none, step.nudge or "", tuple(server.ref for server in servers))
    if isinstance(step, JobStep):
        return _job(scene, step)
    objects = find(scene, step.objects, "plan")
    if isinstance(step, ReleaseStep):
        # Every match, not only those that hold one now: the controller is still running.
        action: Action = Release(step.finalizers, items=scene.items(obj.ref for obj in objects))
    elif isinstance(step, PatchStep):
        action = Patch(step.merge, items=scene.items(obj.ref for obj in objects))
    else:
        action = Stop(
            items=scene.items(obj.ref for obj in objects if workloads.is_workload(obj.ref))
        )
    return action if action.items else None


def _job(scene: Scene, step: JobStep) -> Run | None:
    if scene.snapshot.is_absent(kinds.namespace_ref(step.namespace)):
        return None
    metadata = {"name": step.name, "namespace": step.namespace}
    manifest = {"apiVersion": "batch/v1", "kind": "Job", "metadata": metadata, "spec": step.spec}
    containers = workloads.containers(dig(step.spec, "template", "spec") or {})
    images = tuple(str(container.get("image")) for container in containers)
    ref = Ref(*kinds.JOB, step.namespace, step.name)
    return Run((Hook(ref, Sealed(manifest), images, delete_on_success=True),))


def _outlives(scene: Scene, action: Action) -> set[Ref]:
    """What an action works on, or runs with."""
    refs = {item.ref for item in action.items}
    for hook in action.hooks if isinstance(action, Run) else ():
        job = Obj(hook.ref, "", body=hook.manifest.content)
        refs |= {kinds.namespace_ref(hook.ref.namespace), *scene.parts(job)}
    return refs


def _title(action: Action) -> str:
    what = words.describe([item.ref for item in action.items])
    match action:
        case Wait():
            return f"Wait on {words.some(selector.kind for selector in action.until_none)}"
        case Run():
            return f"Run {action.hooks[0].ref} ({words.some(action.hooks[0].images)})"
        case Release():
            return f"Clear {words.some(action.finalizers)} from {what}"
        case _:
            return f"{type(action).__name__} {what}"


def _without_controller(recipe: Recipe, step: RecipeStep, scene: Scene) -> Iterator[Finding]:
    """Says at once what would otherwise show only when the timeout runs out."""
    if isinstance(step, WaitStep):
        stuck = find(scene, step.until_none, "cluster")
        strippable = all(selector.finalizer for selector in step.until_none)
    elif isinstance(step, DeleteStep):
        objects = [*find(scene, step.objects, "plan"), *_instances(scene, step)]
        stuck, strippable = [obj for obj in objects if custom_finalizers(obj)], True
    else:
        return
    if not stuck:
        return
    refs = {obj.ref for obj in stuck}
    wanted = words.some(f"{selector.kind} {selector.name}" for selector in step.served_by)
    summary = (
        f"Recipe {recipe.name} needs {wanted} for {words.describe(refs)}, and it is not running."
    )
    if strippable and (scene.options.strip_finalizers or scene.options.force_finalizers):
        yield Note(summary)
        return
    remedies = (Remedy("Skip the recipe", ("--no-recipes",)),)
    if strippable:
        remedies = (Remedy("Go on without its cleanup", ("--strip-finalizers",)),)
    advice = " Restoring it also carries out every deletion that is pending."
    yield Risk("dead-controller", summary + advice, chains(scene, refs), remedies)
