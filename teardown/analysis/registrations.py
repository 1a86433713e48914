"""Reads webhooks, APIServices and conversion webhooks, and the Services behind them."""

from collections.abc import Iterator
from typing import NamedTuple

from teardown.analysis import workloads
from teardown.model import kinds
from teardown.model.objects import Json, Obj, dig, selects
from teardown.model.refs import Ref
from teardown.model.snapshot import Check, Snapshot


class Webhook(NamedTuple):
    """One entry of a webhook configuration."""

    config: Obj
    spec: Json

    @property
    def name(self) -> str:
        return str(self.spec["name"])

    @property
    def service(self) -> Ref | None:
        return _service(dig(self.spec, "clientConfig", "service"))

    @property
    def is_certain(self) -> bool:
        """Whether its outage stops all that it covers. Only the server can tell with conditions."""
        return self.spec.get("failurePolicy") != "Ignore" and not self.spec.get("matchConditions")

    def covers(self, kind: kinds.Kind, *operations: str, part: str = "") -> bool:
        """Whether it is called for a kind, leaving its label selectors aside."""
        return rules_cover(self.spec.get("rules") or [], kind, *operations, part=part)

    def selects(self, snapshot: Snapshot, obj: Obj) -> bool:
        """Whether its label selectors let it see an object."""
        namespace = obj if obj.ref.gk == kinds.NAMESPACE else None
        if obj.ref.namespace and self.spec.get("namespaceSelector"):
            namespace = snapshot.get(Check.ORDER, kinds.namespace_ref(obj.ref.namespace))
        return selects(self.spec.get("objectSelector"), obj.labels) and (
            namespace is None or selects(self.spec.get("namespaceSelector"), namespace.labels)
        )


def rules_cover(rules: list[Json], kind: kinds.Kind, *operations: str, part: str = "") -> bool:
    """Webhooks and admission policies write their rules alike. `part` is a subresource."""
    names = (
        {f"{a}/{b}" for a in ("*", kind.plural) for b in ("*", part)}
        if part
        else {"*", "*/*", kind.plural}
    )
    scope = "Namespaced" if kind.namespaced else "Cluster"
    return kind.group != kinds.ADMISSION_GROUP and any(
        {"*", *operations}.intersection(rule.get("operations") or ())
        and {"*", kind.group}.intersection(rule.get("apiGroups") or ())
        and names.intersection(rule.get("resources") or ())
        and rule.get("scope", "*") in ("*", scope)
        for rule in rules
    )


def _service(reference: Json | None) -> Ref | None:
    return Ref(*kinds.SERVICE, reference["namespace"], reference["name"]) if reference else None


def webhooks(config: Obj) -> list[Webhook]:
    return [Webhook(config, spec) for spec in config.each("webhooks")]


def all_webhooks(snapshot: Snapshot, check: Check = Check.ORDER) -> Iterator[Webhook]:
    for config in sorted(snapshot.bodies(check, kinds.WEBHOOK_CONFIGS), key=lambda obj: obj.ref):
        yield from webhooks(config)


def services(obj: Obj) -> list[Ref | None]:
    """The Services that an object makes the API server call. None stands for a URL."""
    if obj.ref.gk in kinds.WEBHOOK_CONFIGS:
        return [webhook.service for webhook in webhooks(obj)]
    if obj.ref.gk == kinds.CRD:
        reference = obj.field("spec", "conversion", "webhook", "clientConfig", "service")
    else:
        reference = obj.field("spec", "service") if obj.ref.gk == kinds.API_SERVICE else None
    return [_service(reference)] if reference else []


def converted_crds(snapshot: Snapshot) -> list[Obj]:
    """CRDs that may call a converter. Reading every CRD to find out would cost megabytes."""
    several = [k for k in snapshot.catalog.stored() if kinds.is_custom(k.group) and k.versions[1:]]
    crds = (snapshot.get(Check.USERS, kind.crd) for kind in several)
    return [crd for crd in crds if crd and services(crd)]


def outage(snapshot: Snapshot, ref: Ref | None, check: Check = Check.ORDER) -> str | None:
    """Why a Service cannot answer, if that is certain."""
    service = snapshot.get(check, ref) if ref else None
    if ref is None or service is None:
        return f"{ref} does not exist" if ref and snapshot.is_absent(ref) else None
    # Without a selector, someone else routes the traffic, and only a call can tell.
    if not service.field("spec", "selector"):
        return None
    slices = snapshot.objects(check, kinds.ENDPOINT_SLICE, ref.namespace, bodies=True)
    if not snapshot.covers(kinds.ENDPOINT_SLICE, ref.namespace) or any(
        dig(endpoint, "conditions", "ready") is not False
        for part in slices
        if part.labels.get("kubernetes.io/service-name") == ref.name
        for endpoint in part.each("endpoints")
    ):
        return None
    return f"{ref} has no ready endpoint"


def is_dead(snapshot: Snapshot, registration: Obj) -> bool:
    if registration.ref.gk == kinds.API_SERVICE:
        unavailable = registration.condition("Available").get("status") == "False"
        return unavailable or registration.ref.name in snapshot.catalog.dead
    outages = [outage(snapshot, service) for service in services(registration)]
    return bool(outages) and all(outages)


def backends(snapshot: Snapshot, ref: Ref) -> list[Obj]:
    """The workloads whose Pods a Service selects."""
    service = snapshot.get(Check.ORDER, ref)
    selector = service.field("spec", "selector") if service else None
    return [
        workload
        for workload in (
            snapshot.bodies(Check.ORDER, kinds.WORKLOADS, ref.namespace) if selector else []
        )
        if workloads.is_top(snapshot, workload)
        and selects(
            {"matchLabels": selector}, dig(workloads.template(workload), "metadata", "labels")
        )
    ]
