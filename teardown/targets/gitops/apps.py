"""`--app`: an app, what it deployed, and the apps among that."""

from collections.abc import Awaitable, Callable
from functools import partial

from teardown.cluster.survey import Survey
from teardown.model import words
from teardown.model.errors import BadInput
from teardown.model.objects import Obj
from teardown.model.refs import GroupKind, Ref
from teardown.model.request import Options, Targets
from teardown.model.snapshot import EVERYWHERE, Listing, Snapshot
from teardown.planner.context import Selection, Target
from teardown.planner.reach.keep_policy import KeepPolicy
from teardown.planner.reach.picks import Source
from teardown.targets.gitops import argo_cd, contents, flux
from teardown.targets.gitops.rules import removal_of_apps
from teardown.targets.gitops.tool import App, Tool, app_target
from teardown.targets.names import Address, parse_address

# Each adds what an app deployed to the selection, and returns it; or None if the app does not say.
_CONTENTS: dict[Tool, Callable[..., Awaitable[list[Ref] | None]]] = {
    argo_cd.APPLICATIONS: contents.of_application,
    flux.KUSTOMIZATIONS: contents.of_kustomization,
    flux.HELM_RELEASES: contents.of_helm_release,
}
_BY_KIND: dict[GroupKind, Tool] = {tool.gk: tool for tool in _CONTENTS}
_KIND_NAMES = [kind.lower() for _, kind in _BY_KIND]


async def select_apps(
    survey: Survey, targets: Targets, options: Options, selection: Selection
) -> None:
    waiting: list[Obj] = []
    for text in targets.apps:
        address = parse_address("--app", text, _KIND_NAMES, targets.namespace)
        found = await survey.settle(partial(_find, address))
        if found[1:]:
            choices = " or ".join(" ".join(app_target(obj.ref)) for obj in found)
            raise BadInput(f"--app {text} could mean several apps. Give {choices}.")
        description = str(found[0].ref) if found else f"app {address.namespace}/{address.name}"
        hint = ("", False) if found else await survey.settle(partial(_near_match, address))
        selection.add_target(Target(description, tuple(o.ref for o in found), *hint), Source.NAMED)
        waiting += found

    apps: dict[Ref, App] = {}
    while waiting:
        obj = waiting.pop()
        if obj.ref in apps or KeepPolicy(survey.snapshot, selection, options).keep_reason(obj):
            continue
        tool = _BY_KIND[obj.ref.gk]
        deployed: list[Ref] | None = []
        remote = await contents.remote(survey, obj)
        if not (options.orphan or remote):
            deployed = await _CONTENTS[tool](survey, obj, options, selection)
        apps[obj.ref] = App(tool, obj, deployed, remote)
        waiting += await survey.settle(partial(_apps_among, deployed or []))
    if apps:
        selection.paused_apps.update(apps)
        selection.rules.append(partial(removal_of_apps, apps))


def _candidates(address: Address) -> list[Ref]:
    gks = (gk for gk in _BY_KIND if address.kind in ("", gk[1].lower()))
    return [Ref(*gk, address.namespace, address.name) for gk in gks]


def _find(address: Address, snapshot: Snapshot) -> list[Obj]:
    return _apps_among(_candidates(address), snapshot)


def _apps_among(refs: list[Ref], snapshot: Snapshot) -> list[Obj]:
    return [obj for ref in refs if ref.gk in _BY_KIND and (obj := snapshot.require(ref))]


def _near_match(address: Address, snapshot: Snapshot) -> tuple[str, bool]:
    served = [gk for gk in _BY_KIND if snapshot.catalog.get(gk)]
    if not served:
        return "The cluster has neither Argo CD nor Flux.", False
    for gk in served:
        snapshot.ask(Listing(gk, EVERYWHERE, fields=f"metadata.name={address.name}"))
    namesakes = sorted(o.ref for gk in served for o in snapshot.known(gk))
    options = [" ".join(app_target(ref)) for ref in namesakes if ref.name == address.name]
    hint = f"Did you mean {words.some(options)}?" if options else ""
    return hint, bool(options) and address.is_guess
