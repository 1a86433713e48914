"""Reads where an app deploys, and what."""

import hashlib
from base64 import b64decode
from contextlib import suppress
from functools import partial

import msgspec

from teardown.cluster.api import Api
from teardown.cluster.errors import ApiError
from teardown.cluster.survey import Survey
from teardown.model import kinds
from teardown.model.objects import Obj, dig
from teardown.model.refs import Ref
from teardown.model.request import Options
from teardown.planner.context import Selection
from teardown.planner.reach.picks import Source
from teardown.targets.gitops.argo_cd import (
    APPLICATION,
    elsewhere,
    is_here,
    resources,
    tracked_by,
    tracks,
)
from teardown.targets.gitops.flux import HELM_RELEASES, KUSTOMIZATIONS, inventory
from teardown.targets.helm.records import find_histories
from teardown.targets.helm.release import add_release, read_releases
from teardown.targets.helm.rules import Uninstall

_HELM_CHART = ("source.toolkit.fluxcd.io", "HelmChart")
_LONGEST_RELEASE_NAME = 53
_CLUSTER_SECRETS = "argocd.argoproj.io/secret-type=cluster"


class _Address(msgspec.Struct):
    """The Secret's other keys hold credentials, and are not decoded."""

    name: str = ""
    server: str = ""


class _Secret(msgspec.Struct):
    data: _Address = msgspec.field(default_factory=_Address)


async def remote(survey: Survey, app: Obj) -> str | None:
    """The other cluster that an app deploys to."""
    if app.ref.gk != APPLICATION:
        return "set in spec.kubeConfig" if app.field("spec", "kubeConfig") else None
    cluster = survey.snapshot.cluster
    where = elsewhere(cluster, app)
    if where and not app.field("spec", "destination", "server"):
        servers = await _servers_named(survey.api, app)
        if servers and all(is_here(cluster, server) for server in servers):
            return None
    return where


async def _servers_named(api: Api, app: Obj) -> list[str]:
    """What Argo CD means by the destination's name. None, for a user who may not look."""
    name, servers = app.field("spec", "destination", "name"), []
    namespace = app.field("status", "controllerNamespace") or app.ref.namespace
    with suppress(ApiError):
        secrets, _ = await api.list_all(kinds.SECRET, namespace, labelSelector=_CLUSTER_SECRETS)
        for secret in secrets:
            address = msgspec.json.decode(await api.raw(secret.ref) or b"{}", type=_Secret).data
            if b64decode(address.name).decode(errors="replace") == name:
                servers.append(b64decode(address.server).decode(errors="replace"))
    return servers


async def of_application(
    survey: Survey, app: Obj, options: Options, selection: Selection
) -> list[Ref] | None:
    contents = sorted(resources(app) - {app.ref})
    others: list[Obj] = []
    if (options.purge or options.instances) and any(ref.gk == kinds.CRD for ref in contents):
        everyone = await survey.settle(lambda snapshot: snapshot.require_all(APPLICATION, ""))
        others = [other for other in everyone if other.ref != app.ref]
    for ref in contents:
        selection.pick_unless(ref, partial(_stays, app, others, options))
        selection.share(ref, partial(_sharer, others))
    return contents or None


def _app_options(app: Obj) -> list[str]:
    return app.each("spec", "syncPolicy", "syncOptions")


def _sharer(others: list[Obj], obj: Obj) -> str | None:
    return next((f"also part of {app.ref}" for app in others if obj.ref in resources(app)), None)


def _stays(app: Obj, others: list[Obj], options: Options, obj: Obj) -> str | None:
    if obj.ref.gk == kinds.CRD:  # Argo CD neither marks nor deletes these.
        left = None if options.purge else "Argo CD leaves CRDs; --purge removes them"
        return _sharer(others, obj) or left
    if not tracks(app, obj):
        name = tracked_by(obj)
        return f"now marked as part of {name}" if name else f"not marked as part of {app.ref}"
    marker = next((o for o in _app_options(app) if o in ("Delete=false", "Delete=confirm")), None)
    return f"{app.ref} sets {marker}" if marker and not options.purge else None


async def of_kustomization(
    _: Survey, app: Obj, __: Options, selection: Selection
) -> list[Ref] | None:
    def stays(obj: Obj) -> str | None:
        if (owner := KUSTOMIZATIONS.mark_on(obj)) == app.ref:
            return None
        return f"now part of {owner}" if owner else f"no longer marked as part of {app.ref}"

    contents = sorted(inventory(app))
    for ref in contents:
        selection.pick_unless(ref, stays)
        selection.share(ref, stays)
    return None if app.field("status", "inventory") is None else contents


async def of_helm_release(
    survey: Survey, app: Obj, options: Options, selection: Selection
) -> list[Ref] | None:
    name, namespace = _release_name(app), app.field("status", "storageNamespace")
    if not namespace:
        # A restore drops the status, and v2beta1 never set this. But until Flux has acted, a
        # release of that name is someone else's. A rerun still has the stored manifest to go by.
        namespace = app.field("spec", "storageNamespace") or app.ref.namespace
        found = await read_releases(survey, await find_histories(survey, name, namespace))
        stored = (Obj(app.ref, "", labels=labels) for r in found for labels in r.stored_labels())
        if app.ref not in map(HELM_RELEASES.mark_on, stored):
            return None
    await add_release(survey, name, namespace, options, selection)
    contents = [
        ref
        for release in (rule.release for rule in selection.rules if isinstance(rule, Uninstall))
        if (release.name, release.record.ref.namespace) == (name, namespace)
        for ref in (*release.objects, *(record.ref for record in release.history))
    ]
    if chart := app.field("status", "helmChart"):
        contents.append(Ref(*_HELM_CHART, *chart.partition("/")[::2]))
        selection.pick(contents[-1:], Source.LISTED)
    return contents


def _release_name(app: Obj) -> str:
    """History has the name in use, which differs from the spec's while a rename is pending."""
    history = app.each("status", "history")
    if name := history and dig(history[0], "name"):
        return str(name)
    default = "-".join(filter(None, [app.field("spec", "targetNamespace"), app.ref.name]))
    name = str(app.field("spec", "releaseName") or default)
    if len(name) <= _LONGEST_RELEASE_NAME:
        return name
    return f"{name[:40]}-{hashlib.sha256(name.encode()).hexdigest()[:12]}"
