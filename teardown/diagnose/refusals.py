"""Traces a refused write to its source: a webhook, a policy, a quota, or the object itself."""

import re
from collections.abc import Iterator

from msgspec.structs import replace

from teardown.analysis import registrations
from teardown.analysis.registrations import Webhook
from teardown.diagnose import commands
from teardown.model import kinds, words
from teardown.model.causes import Cause, Code
from teardown.model.objects import Obj
from teardown.model.refs import Ref
from teardown.model.snapshot import Probe, Refusal, Snapshot

_WEBHOOK = re.compile(r'(failed calling )?webhook "([^"]+)"')
_POLICY = re.compile(r"(Validating|Mutating)AdmissionPolicy '([^']+)'")
_QUOTA = re.compile(r"(?:exceeded quota|failed quota|status unknown for quota): ([\w.-]*\w)")
_OBEYED = "teardown never overrides a guard. Meet its condition, or ask its owner to lift it."


def dead_webhook(snapshot: Snapshot, webhook: Webhook, evidence: str) -> Cause:
    return Cause(
        Code.DEAD_WEBHOOK,
        f"webhook {webhook.name} of {webhook.config.ref} does not answer, and fails closed",
        webhook.config.ref,
        (evidence,),
        commands.kubectl(snapshot, "delete", webhook.config.ref),
        "That removes a guard. Restore its backend instead if it is still wanted.",
        outside=True,
    )


def unseen_webhook(name: str, message: str) -> Cause:
    return Cause(
        Code.DEAD_WEBHOOK,
        f"webhook {name} does not answer",
        evidence=(message,),
        outside=True,
    )


def of_write(snapshot: Snapshot, obj: Obj, drop: str = "", user: str = "") -> list[Cause]:
    """What stops a user from deleting an object, or from dropping a finalizer or owner from it."""
    if found := list(dead_webhooks(snapshot, obj, "UPDATE" if drop else "DELETE")):
        return found
    answer = None if snapshot.wanted else snapshot.ask(Probe(obj.ref, drop, user))
    if not isinstance(answer, Refusal):
        return []
    asker = f"asked in a dry run as {answer.user or 'you'}"
    cause = traced(snapshot, obj.ref, answer.message)
    return [replace(cause, evidence=(*cause.evidence, asker))]


def is_for_controller(snapshot: Snapshot, probe: Probe) -> bool:
    """Whether it was the controller itself that a probe found to be refused."""
    answer = snapshot.answers.get(probe)
    return not isinstance(answer, Refusal) or bool(answer.user)


def dead_webhooks(snapshot: Snapshot, obj: Obj, operation: str, part: str = "") -> Iterator[Cause]:
    kind = snapshot.catalog.get(obj.ref.gk)
    for webhook in registrations.all_webhooks(snapshot):
        called = kind and webhook.is_certain and webhook.covers(kind, operation, part=part)
        outage = registrations.outage(snapshot, webhook.service) if called else None
        if outage and webhook.selects(snapshot, obj):
            yield dead_webhook(snapshot, webhook, outage)


def is_refusal(message: str) -> bool:
    """For a message that a controller has passed on, in an Event or a condition."""
    return any(pattern.search(message) for pattern in (_WEBHOOK, _POLICY, _QUOTA))


def traced(snapshot: Snapshot, ref: Ref, message: str) -> Cause:
    """`message` is the server's answer to a write to `ref`, or to something beside it."""
    source: Ref | None = None
    code, summary, warning = Code.DENIED, "an admission guard refuses", _OBEYED
    if match := _WEBHOOK.search(message):
        named = [w for w in registrations.all_webhooks(snapshot) if w.name == match[2]]
        if match[1] and named:
            return dead_webhook(snapshot, named[0], message)
        if match[1]:
            return unseen_webhook(match[2], message)
        source, summary = named[0].config.ref if named else None, f"webhook {match[2]} refuses"
    elif match := _POLICY.search(message):
        source = Ref(kinds.ADMISSION_GROUP, f"{match[1]}AdmissionPolicy", "", match[2])
        summary = f"{source} refuses"
    elif match := _QUOTA.search(message):
        source = Ref(*kinds.QUOTA, ref.namespace or ref.name, match[1])
        code, summary, warning = Code.QUOTA, f"{source} refuses", "Raise the quota, or make room."
    elif " is invalid: " in message:
        return _invalid(snapshot, ref, message)
    fix = commands.kubectl(snapshot, "describe", source) if source else ()
    return Cause(code, summary, source, (message,), fix, warning)


def _invalid(snapshot: Snapshot, ref: Ref, message: str) -> Cause:
    """The server does not say which webhook changed the object, so all that could are named."""
    kind, obj = snapshot.catalog.get(ref.gk), snapshot.by_ref.get(ref)
    suspects = [
        webhook
        for webhook in registrations.all_webhooks(snapshot)
        if webhook.config.ref.gk == kinds.MUTATING_WEBHOOKS
        and kind
        and webhook.covers(kind, "UPDATE")
        and (obj is None or webhook.selects(snapshot, obj))
    ]
    if not suspects:
        summary = "the server finds the object invalid, so nothing can update it"
        fix = commands.kubectl(snapshot, "edit", ref)
        return Cause(Code.INVALID, summary, None, (message,), fix, "Correct the field it names.")
    names = words.some(f"{each.name} of {each.config.ref}" for each in suspects)
    return Cause(
        Code.INVALID,
        f"the object is invalid after mutating webhook {names} has changed it",
        suspects[0].config.ref,
        (message,),
        commands.kubectl(snapshot, "edit", suspects[0].config.ref),
        "Make the webhook leave alone objects that are being deleted.",
    )
