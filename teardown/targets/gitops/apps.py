"""`--app`: an app, what it deployed, and the apps among that."""

from functools import partial

from teardown.cluster.survey import Survey
from teardown.model import words
from teardown.model.errors import BadInput
from teardown.model.objects import Obj
from teardown.model.refs import Ref
from teardown.model.request import Options, Targets
from teardown.model.snapshot import EVERYWHERE, Listing, Snapshot
from teardown.planner.reach.keep_policy import KeepPolicy
from teardown.planner.reach.selection import Selection, Source
from teardown.targets.addresses import Address, parse_address
from teardown.targets.gitops import argo_cd, flux
from teardown.targets.gitops.ordering import removal_of_apps
from teardown.targets.gitops.tool import App, Tool, app_target
from teardown.targets.managers import read

_TOOLS: tuple[Tool, ...] = (argo_cd.APPLICATIONS, flux.KUSTOMIZATIONS, flux.HELM_RELEASES)
_BY_KIND = {tool.gk: tool for tool in _TOOLS}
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
        hint = "" if found else await survey.settle(partial(_near_match, address))
        selection.add_target(description, [obj.ref for obj in found], Source.NAMED, hint)
        waiting += found

    apps: dict[Ref, App] = {}
    while waiting:
        obj = waiting.pop()
        if obj.ref in apps or KeepPolicy(survey.snapshot, selection, options).keep_reason(obj):
            continue
        tool = _BY_KIND[obj.ref.gk]
        contents: list[Ref] | None = []
        remote = await tool.remote(survey, obj)
        if not (options.orphan or remote):
            contents = await tool.pick_contents(survey, obj, options, selection)
        apps[obj.ref] = App(tool, obj, contents, remote)
        waiting += await survey.settle(partial(_apps_among, contents or []))
    if apps:
        selection.paused_apps.update(apps)
        selection.rules.append(partial(removal_of_apps, apps))


def _candidates(address: Address) -> list[Ref]:
    gks = (gk for gk in _BY_KIND if address.kind in ("", gk[1].lower()))
    return [Ref(*gk, address.namespace, address.name) for gk in gks]


def _find(address: Address, snapshot: Snapshot) -> list[Obj]:
    return _apps_among(_candidates(address), snapshot)


def _apps_among(refs: list[Ref], snapshot: Snapshot) -> list[Obj]:
    return [obj for ref in refs if ref.gk in _BY_KIND and (obj := read(snapshot, ref))]


def _near_match(address: Address, snapshot: Snapshot) -> str:
    served = [gk for gk in _BY_KIND if snapshot.catalog.get(gk)]
    if not served:
        return "The cluster has neither Argo CD nor Flux."
    for gk in served:
        snapshot.ask(Listing(gk, EVERYWHERE, fields=f"metadata.name={address.name}"))
    namesakes = sorted(o.ref for gk in served for o in snapshot.known(gk))
    options = [" ".join(app_target(ref)) for ref in namesakes if ref.name == address.name]
    return f"Did you mean {words.some(options)}?" if options else ""
