"""The options that commands share. Like `main`, this imports little, to keep `--help` quick."""

import re
from collections.abc import Callable
from functools import partial
from typing import Any

import click

from teardown.cli.completion import candidates
from teardown.cli.completion.candidates import comma_separated, from_cluster, or_files
from teardown.cli.help import CONNECTION, OUTPUT, REACH, SAFETY, TARGETS, Option
from teardown.model.risks import RISKS

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]

_UNITS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "": 1}


class Duration(click.ParamType[float]):
    name = "duration"

    def convert(
        self, value: Any, param: click.Parameter | None, ctx: click.Context | None
    ) -> float:
        text = str(value).strip()
        if not re.fullmatch(r"(\d{1,9}(\.\d+)?(ms|s|m|h))+|\d{1,9}(\.\d+)?", text):
            self.fail(f"{value!r} is not a duration such as 90s, 15m or 1h30m.", param, ctx)
        return sum(float(n) * _UNITS[unit] for n, unit in re.findall(r"([\d.]+)([a-z]*)", text))


def spell_out_dry_run(args: list[str]) -> list[str]:
    """Its value comes only after `=`, so that `--dry-run ns/shop` keeps its target."""
    return [f"{arg}=client" if arg == "--dry-run" else arg for arg in args]


def _not_blank(_: click.Context, param: click.Parameter, value: Any) -> Any:
    """An empty value is nearly always a shell variable that was never set."""
    values = value if isinstance(value, tuple) else (value,)
    if any(isinstance(text, str) and not text.strip(" ,\t\n") for text in values):
        raise click.BadParameter("it is empty.", param=param)
    return value


def _listed(ctx: click.Context, param: click.Parameter, value: tuple[str, ...]) -> tuple[str, ...]:
    parts = (part.strip() for text in _not_blank(ctx, param, value) for part in text.split(","))
    return tuple(dict.fromkeys(filter(None, parts)))


def _risks(ctx: click.Context, param: click.Parameter, value: tuple[str, ...]) -> tuple[str, ...]:
    names = _listed(ctx, param, value)
    if unknown := [name for name in names if name not in RISKS]:
        raise click.BadParameter(f"{unknown[0]!r} is not one of {', '.join(RISKS)}.", param=param)
    return tuple(sorted(names))


def option(*names: str, **settings: Any) -> Decorator:
    """An option that the environment can give too: TEARDOWN_STALE_AFTER for `--stale-after`."""
    long = next(name for name in names if name.startswith("--"))
    settings.setdefault("envvar", "TEARDOWN_" + long[2:].upper().replace("-", "_"))
    settings.setdefault("callback", _not_blank)
    return click.option(*names, cls=Option, **settings)


def _target(*names: str, **settings: Any) -> Decorator:
    # A variable left over in a shell must never add to what is deleted.
    many = not settings.get("is_flag")
    return option(*names, envvar=None, multiple=many, section=TARGETS, **settings)


_reach = partial(option, section=REACH)
_safety = partial(option, section=SAFETY)
_connection = partial(option, section=CONNECTION)


def _together(*decorators: Decorator) -> Decorator:
    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return decorate


targets = _together(
    _target(
        "-f",
        "--filename",
        "files",
        metavar="FILE|DIR|-",
        type=click.Path(allow_dash=True),
        help="The objects in manifests.",
    ),
    _target("-R", "--recursive", is_flag=True, help="With -f, read subfolders too."),
    _target(
        "-l", "--selector", "selectors", metavar="SELECTOR", help="Labelled objects of every kind."
    ),
    _target("-A", "--all-namespaces", is_flag=True, help="With -l, search the whole cluster."),
    _target(
        "--api-group",
        "api_groups",
        metavar="GROUP",
        shell_complete=from_cluster("api_groups"),
        help="A group's CRDs.",
    ),
    _target(
        "--release",
        "releases",
        metavar="NAME",
        shell_complete=from_cluster("releases"),
        help="A Helm release.",
    ),
    _target("--operator", "operators", metavar="NAME", help="An OLM package or ClusterExtension."),
    _target("--app", "apps", metavar="NAME", help="An Argo CD or Flux application."),
    _target(
        "--recipe",
        "recipes",
        metavar="NAME|FILE",
        shell_complete=or_files(candidates.recipes),
        help="The product that a recipe describes.",
    ),
)

planning = _together(
    _reach("--instances", is_flag=True, help="Also remove all instances of the product's kinds."),
    _reach(
        "--keep",
        multiple=True,
        callback=_listed,
        metavar="KIND[/NAME]",
        shell_complete=comma_separated(from_cluster("kinds_or_objects")),
        help="Leave this, and whatever would take it along.",
    ),
    _reach(
        "--cascade",
        type=click.Choice(["background", "orphan"]),
        default="background",
        metavar="MODE",
        help="background, or orphan to keep dependents.",
    ),
    _reach("--purge", is_flag=True, help="Also remove what a plain uninstall leaves."),
    _safety(
        "--allow",
        multiple=True,
        callback=_risks,
        metavar="RISK[,RISK]",
        shell_complete=comma_separated(candidates.risks),
        help="Accept risks, as listed below.",
    ),
    _safety("--strip-finalizers", is_flag=True, help="Remove finalizers whose controller is gone."),
    _safety(
        "--force-finalizer",
        "force_finalizers",
        multiple=True,
        callback=_listed,
        metavar="NAME",
        help="Remove this finalizer even if its controller is alive.",
    ),
    _safety(
        "--stale-after",
        type=Duration(),
        default="60s",
        show_default=True,
        help="How long to watch a finalizer before removing it.",
    ),
    _safety(
        "--settle",
        type=Duration(),
        default="3s",
        show_default=True,
        help="How long to guard kept dependents after their owner goes.",
    ),
    _safety("--require-match", is_flag=True, help="Exit 1 when a target matches nothing."),
    _reach("--no-hooks", is_flag=True, help="Skip Helm hooks."),
    _reach("--no-recipes", is_flag=True, help="Ignore built-in recipes."),
    option("-v", "--verbose", is_flag=True, section=OUTPUT, help="List every object."),
)

connection = _together(
    _connection("--kubeconfig", type=click.Path(), metavar="FILE", help="The kubeconfig to use."),
    _connection(
        "--context",
        metavar="NAME",
        shell_complete=candidates.contexts,
        help="The kubeconfig context to use.",
    ),
    _connection(
        "-n",
        "--namespace",
        metavar="NAME",
        shell_complete=from_cluster("namespaces"),
        help="Where names are looked up. Never a target.",
    ),
    _connection("--as", "as_user", metavar="USER", help="Act as this user."),
    _connection(
        "--as-group",
        "as_groups",
        multiple=True,
        metavar="GROUP",
        help="Act as a member of this group.",
    ),
    _connection(
        "--request-timeout",
        type=Duration(),
        default="40s",
        show_default=True,
        help="How long one request may take.",
    ),
)
