"""Webhooks, APIServices and converters that stand in the way."""

from collections.abc import Iterator

from teardown.analysis import registrations
from teardown.analysis.registrations import Webhook
from teardown.diagnose import commands
from teardown.model import kinds
from teardown.model.causes import Cause, Code
from teardown.model.conventions import custom_finalizers
from teardown.model.objects import Obj
from teardown.model.refs import Ref
from teardown.model.snapshot import Check, Failed, Probe, Snapshot

_NO_CONVERSION = '{"spec":{"conversion":{"strategy":"None","webhook":null}}}'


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


def webhooks_in_the_way(snapshot: Snapshot, obj: Obj, *, probe: bool) -> Iterator[Cause]:
    """Removing a finalizer is an update, so that is what a terminating object must get past."""
    kind = snapshot.catalog.get(obj.ref.gk)
    if kind is None or (obj.terminating and not obj.finalizers):
        return
    operation = "UPDATE" if obj.terminating else "DELETE"
    found = False
    for webhook in registrations.all_webhooks(snapshot):
        called = webhook.fails_closed and webhook.covers(kind, operation)
        # Only the server can evaluate match conditions, so a probe has to settle those.
        certain = called and not webhook.spec.get("matchConditions")
        outage = registrations.outage(snapshot, webhook.service) if certain else None
        if outage and webhook.selects(snapshot, obj):
            found = True
            yield dead_webhook(snapshot, webhook, outage)
    if probe and not found and not snapshot.wanted:
        yield from _probed(snapshot, obj)


def _probed(snapshot: Snapshot, obj: Obj) -> Iterator[Cause]:
    finalizers = custom_finalizers(obj)[:1] if obj.terminating else [""]
    for failure in (snapshot.ask(Probe(obj.ref, name)) for name in finalizers):
        if not isinstance(failure, Failed):
            continue
        named = [
            w for w in registrations.all_webhooks(snapshot) if f'"{w.name}"' in failure.message
        ]
        if named and failure.dead_webhook:
            yield dead_webhook(snapshot, named[0], failure.message)
        elif failure.denied:
            yield denial(failure.message, named[0].config.ref if named else None)


def denial(message: str, ref: Ref | None = None) -> Cause:
    return Cause(
        Code.DENIED,
        "an admission guard refuses: meet its condition, then run again",
        ref,
        (message,),
    )


def dead_api_services(snapshot: Snapshot) -> Iterator[Cause]:
    for name in sorted(snapshot.catalog.dead):
        ref = Ref(*kinds.API_SERVICE, "", name)
        service = snapshot.get(Check.HINT, ref)
        message = service.condition("Available").get("message") if service else None
        yield Cause(
            Code.DEAD_APISERVICE,
            f"{ref} does not answer, which stalls every terminating namespace",
            ref,
            (message,) if message else (),
            commands.kubectl(snapshot, "delete", ref),
            "Restore its backend instead if it is still wanted.",
            outside=True,
        )


def unlistable(snapshot: Snapshot, kind: kinds.Kind, namespace: str) -> Iterator[Cause]:
    failure = snapshot.unlisted(kind.gk, namespace)
    if isinstance(failure, Failed) and failure.dead_converter:
        yield dead_converter(snapshot, kind.crd, failure.message)
    elif failure:
        yield Cause(Code.UNSEEN, f"{kind.resource} cannot be listed", evidence=(failure.message,))


def dead_converter(snapshot: Snapshot, crd: Ref, evidence: str) -> Cause:
    return Cause(
        Code.DEAD_CONVERTER,
        f"the conversion webhook of {crd} does not answer",
        crd,
        (evidence,),
        commands.kubectl(snapshot, "patch", crd, "--type=merge", "-p", _NO_CONVERSION),
        "Objects stored in another version are then served unconverted.",
        outside=True,
    )


def dead_converters(snapshot: Snapshot, contents: list[Obj]) -> Iterator[Cause]:
    """A namespace is emptied at each kind's preferred version, which may need converting."""
    present = {obj.ref.gk for obj in contents}
    for crd in registrations.converted_crds(snapshot):
        kind = snapshot.catalog.defined_by(crd.ref)
        stored = [version["name"] for version in crd.each("spec", "versions") if version["storage"]]
        converts = kind and kind.gk in present and kind.versions[0] not in stored
        if converts and (outage := registrations.outage(snapshot, registrations.services(crd)[0])):
            yield dead_converter(snapshot, crd.ref, outage)
