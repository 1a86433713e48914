"""APIServices and converters that stand in the way."""

from collections.abc import Iterator

from teardown.analysis import registrations
from teardown.diagnose import commands
from teardown.model import kinds
from teardown.model.causes import Cause, Code
from teardown.model.objects import Obj
from teardown.model.refs import Ref
from teardown.model.snapshot import Check, Failed, Forbidden, Snapshot

_NO_CONVERSION = '{"spec":{"conversion":{"strategy":"None","webhook":null}}}'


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
        is_barred = isinstance(failure, Forbidden)
        advice = "Ask someone who may list it." if is_barred else "Repair the API that serves it."
        summary = f"{kind.resource} cannot be listed"
        yield Cause(Code.UNSEEN, summary, evidence=(failure.message,), warning=advice)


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
