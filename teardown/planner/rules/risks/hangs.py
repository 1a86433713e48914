"""Says in the review what a run would wait for in vain.

What only a change of target can cure is a refusal. What may yet come back to life is a note.
"""

from collections import defaultdict
from collections.abc import Iterator

from teardown.analysis import infrastructure, registrations, workloads
from teardown.analysis.liveness import Liveness, State
from teardown.model import kinds, words
from teardown.model.conventions import custom_finalizers, pause_marker
from teardown.model.objects import Obj
from teardown.model.plan import Risk
from teardown.model.refs import Ref
from teardown.model.risks import RiskName
from teardown.model.snapshot import Check
from teardown.planner.context import PlanContext
from teardown.planner.findings import Finding, Note
from teardown.planner.rules.risks import in_use
from teardown.planner.rules.risks.common import keep

_DEAD = (State.ABSENT, State.DOWN, State.BARRED)


def held_by_users(context: PlanContext) -> Iterator[Finding]:
    """Consent to break what is in use does not make Kubernetes let it go.

    A Pod that runs may be replaced at any time. Nothing is going to move one that has finished.
    """
    if RiskName.IN_USE not in context.options.allow or not (uses := in_use.holds(context)):
        return
    parts, users = ({use[side] for use in uses} for side in (0, 1))
    text = (
        f"{words.describe(parts)} cannot go while {words.describe(users)} "
        f"{words.agree(users, 'stays', 'stay')}"
    )
    known = context.snapshot.by_ref
    pods = ([*workloads.pods(context.snapshot, known[user])] for user in users)
    if not any(found and all(pod.finished for pod in found) for found in pods):
        yield Note(f"{text}. The run gives up unless that changes within seconds.")
        return
    leave = keep(context, f"Leave what {words.agree(users, 'it needs', 'they need')}", parts)
    remedies = (*in_use.with_users(context, uses), leave)
    summary = f"{text}, so the run could never finish."
    yield Risk(RiskName.BLOCKED, summary, in_use.paths(context, uses), remedies)


def paused(context: PlanContext) -> Iterator[Finding]:
    held: dict[str, list[Ref]] = defaultdict(list)
    for obj in context.reach.of(*context.custom_kinds):
        names = (
            n for n in custom_finalizers(obj) if (obj.ref, n) not in context.selection.released
        )
        if any(names) and (marker := pause_marker(obj)):
            held[marker].append(obj.ref)
    for marker, refs in held.items():
        yield Note(
            f"{words.describe(refs)} will not go while annotated {marker}. "
            "Removing the annotation lets the cleanup run."
        )


def unserved_finalizers(context: PlanContext) -> Iterator[Finding]:
    options, liveness = context.options, Liveness(context.snapshot, context.controllers)
    stuck: dict[tuple[str, bool], list[Ref]] = defaultdict(list)
    for ref, entry in context.reach.entries.items():
        for name in custom_finalizers(entry.obj):
            if name in options.force_finalizers or (ref, name) in context.selection.released:
                continue
            state = liveness.judge(entry.obj, name).state
            if state == State.BARRED or (state in _DEAD and not options.strip_finalizers):
                stuck[name, state == State.BARRED].append(ref)
    for (name, is_barred), refs in stuck.items():
        yield Note(
            f"The controller of {name} has lost its RBAC, so {words.describe(refs)} will not go. "
            f"Restore that, or skip the cleanup with --force-finalizer {name}."
            if is_barred
            else f"No running controller was found for {name}, so {words.describe(refs)} will "
            "not go. Start its controller, or skip the cleanup with --strip-finalizers."
        )


def unserved_volumes(context: PlanContext) -> Iterator[Finding]:
    liveness = Liveness(context.snapshot, context.controllers)
    by_name: dict[str, list[Obj]] = defaultdict(list)
    for volume in context.going(kinds.VOLUME):
        if volume.ref in context.ownership.awaited:
            by_name[infrastructure.provisioner(volume)].append(volume)
    for name, volumes in by_name.items():
        if name and liveness.judge_provisioner(volumes[0]) in _DEAD:
            yield Note(
                f"No running provisioner was found for {name}, so "
                f"{words.describe([volume.ref for volume in volumes])} may not go. "
                "Start it, or set the reclaim policy to Retain."
            )


def dead_webhooks(context: PlanContext) -> Iterator[Finding]:
    """Someone else's, which a run never removes."""
    snapshot = context.snapshot
    for webhook in (
        registrations.all_webhooks(snapshot, Check.HINT) if context.reach.entries else ()
    ):
        if webhook.config.ref in context.reach or not webhook.is_certain:
            continue
        stopped = [
            obj.ref
            for gk in context.reach.kinds()
            for operation in ("DELETE", "UPDATE")
            if webhook.covers(snapshot.catalog.kinds[gk], operation)
            and registrations.outage(snapshot, webhook.service, Check.HINT)
            for obj in context.reach.of(gk)
            if (obj.finalizers if operation == "UPDATE" else not obj.terminating)
            and webhook.selects(snapshot, obj)
        ]
        if stopped:
            yield Note(
                f"Webhook {webhook.name} does not answer and fails closed, so "
                f"{words.describe(set(stopped))} will not go. Restore its backend, or add "
                f"{snapshot.catalog.argument(webhook.config.ref)} to the targets."
            )


def unready_nodes(context: PlanContext) -> Iterator[Finding]:
    """Only a Pod that is not ready can be on such a node, so no other costs a request."""
    stuck: dict[Ref, list[Ref]] = defaultdict(list)
    for pod in context.going(kinds.POD):
        name = pod.field("spec", "nodeName")
        if name and not (workloads.is_ready(pod) or pod.finished):
            node = context.snapshot.get(Check.HINT, Ref(*kinds.NODE, "", name))
            if node and node.condition("Ready").get("status") != "True":
                stuck[node.ref].append(pod.ref)
    if stuck:
        pods = [pod for refs in stuck.values() for pod in refs]
        yield Note(
            f"{words.describe(stuck)} {words.agree(stuck, 'is', 'are')} not ready, so nothing will "
            f"confirm that {words.describe(pods)} stopped. Repair or delete the node first."
        )
