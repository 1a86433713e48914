"""A recipe's Jobs, which a rerun may find half done, or no longer able to run."""

from collections.abc import Iterator

from teardown.analysis import workloads
from teardown.model import kinds, words
from teardown.model.actions import Hook, Run, Sealed
from teardown.model.conventions import MADE_FOR
from teardown.model.objects import Obj
from teardown.model.plan import Risk
from teardown.model.recipe import JobStep, Recipe
from teardown.model.refs import Ref
from teardown.model.risks import RiskName
from teardown.model.snapshot import Check
from teardown.planner.context import PlanContext
from teardown.planner.findings import Finding, Need, Note, Strength, Task


def _job(step: JobStep) -> Obj:
    return Obj(Ref(*kinds.JOB, step.namespace, step.name), "", body={"spec": step.spec})


def left_behind(recipe: Recipe, step: JobStep, context: PlanContext) -> set[Ref]:
    """The step's own Job, if an earlier run failed or was killed before removing it."""
    job = context.snapshot.get(Check.ORDER, _job(step).ref)
    return {job.ref} if job and job.annotations.get(MADE_FOR) == recipe.name else set()


def _lost_part(step: JobStep, context: PlanContext) -> Ref | None:
    snapshot, ns = context.snapshot, kinds.namespace_ref(step.namespace)
    if (namespace := snapshot.get(Check.ORDER, ns)) and namespace.terminating:
        return ns
    needed = (ns, *sorted(use.ref for use in workloads.uses(_job(step)) if not use.optional))
    return min([ref for ref in needed if snapshot.is_absent(ref)], key=needed.index, default=None)


def job_task(recipe: Recipe, step: JobStep, name: str, context: PlanContext) -> Iterator[Finding]:
    job = _job(step)
    if lost := _lost_part(step, context):
        yield Note(f"Recipe {recipe.name} does not run {job.ref}, since {lost} is gone.")
        return
    leftover = left_behind(recipe, step, context)
    if context.snapshot.get(Check.ORDER, job.ref) and not leftover:
        summary = (
            f"Recipe {recipe.name} has to run {job.ref}, and someone else's Job has that name. "
            "Remove that Job first."
        )
        yield Risk(RiskName.RECIPE, summary, ((job.ref,),))
    metadata = {"name": step.name, "namespace": step.namespace}
    manifest = {
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": metadata | {"annotations": {MADE_FOR: recipe.name}},
        "spec": step.spec,
    }
    images = tuple(str(c.get("image")) for c in workloads.containers(workloads.pod_spec(job)))
    action = Run((Hook(job.ref, Sealed(manifest), images, delete_on_success=True),))
    task = Task(name, f"Run {job.ref} ({words.some(images)})", action, step.why)
    yield task
    yield Need(context.families(leftover), [task.ref], "after its earlier run", Strength.RECIPE)
    parts = {kinds.namespace_ref(step.namespace), *context.parts(job)}
    yield Need([task.ref], parts, "after the Job that uses it", Strength.RECIPE)
