"""`--dry-run=server`: asks the server whether it would accept each write, changing nothing."""

from teardown.cluster.errors import ApiError
from teardown.model.causes import Cause, Code
from teardown.model.events import Emit, Notice
from teardown.model.plan import Step
from teardown.model.writes import Write, writes
from teardown.run.judge import Judge
from teardown.run.state import Blocked, condensed, each


async def dry_run_on_server(judge: Judge, emit: Emit) -> tuple[Cause, ...]:
    """Returns the objections that a real run would meet for certain."""
    certain: list[Cause] = []
    doubtful: list[Cause] = []

    async def try_step(step: Step) -> None:
        try:
            await each(_attempt(judge, write) for write in writes(step.action))
        except Blocked as error:
            # A guard may object only to what the earlier steps will have removed by then.
            lasting = not step.after or any(cause.code == Code.ERROR for cause in error.causes)
            (certain if lasting else doubtful).extend(error.causes)

    await each(map(try_step, judge.plan.steps))
    for cause in condensed(doubtful):
        emit(
            Notice(
                f"{cause.summary} yet, which earlier steps may change: {' '.join(cause.evidence)}"
            )
        )
    return condensed(certain)


async def _attempt(judge: Judge, write: Write) -> None:
    api, ref = judge.survey.api, write.item.ref
    obj = judge.review.snapshot.by_ref.get(ref)
    try:
        if write.verb == "create" and write.body and not obj:
            await api.create(ref, write.body, dry_run=True)
        elif write.verb == "patch" and write.body and obj:
            await api.patch(obj, write.body, dry_run=True)
        elif write.verb == "delete" and obj and obj.id == write.item.id and not obj.terminating:
            await api.delete(ref, obj.uid, dry_run=True)
    except ApiError as error:
        code = (
            Code.DENIED if error.denied else Code.DEAD_WEBHOOK if error.dead_webhook else Code.ERROR
        )
        summary = f"The server would not accept the change to {ref}"
        raise Blocked(Cause(code, summary, ref, (str(error),))) from None
