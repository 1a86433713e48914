"""The options that commands share. Like `main`, this imports little, to keep `--help` quick."""

import re
from collections.abc import Callable
from typing import Any

import click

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
    return click.option(*names, **settings)


def _target(*names: str, **settings: Any) -> Decorator:
    # A variable left over in a shell must never add to what is deleted.
    return option(*names, envvar=None, multiple=not settings.get("is_flag"), **settings)


def _together(*decorators: Decorator) -> Decorator:
    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return decorate


targets = _together(
    click.argument("names", nargs=-1, metavar="[KIND/NAME]..."),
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
    _target("--api-group", "api_groups", metavar="GROUP", help="A group's CRDs."),
    _target("--release", "releases", metavar="NAME", help="A Helm release."),
    _target("--operator", "operators", metavar="NAME", help="An OLM package or ClusterExtension."),
    _target("--app", "apps", metavar="NAME", help="An Argo CD or Flux application."),
    _target(
        "--recipe", "recipes", metavar="NAME|FILE", help="The product that a recipe describes."
    ),
)

planning = _together(
    option("--instances", is_flag=True, help="Also remove every instance of the product's kinds."),
    option(
        "--keep",
        multiple=True,
        callback=_listed,
        metavar="KIND[/NAME]",
        help="Leave this, and whatever would take it along.",
    ),
    option(
        "--cascade",
        type=click.Choice(["background", "orphan"]),
        default="background",
        help="With orphan, dependents stay.",
    ),
    option("--purge", is_flag=True, help="Also remove what a plain uninstall leaves."),
    option(
        "--allow",
        multiple=True,
        callback=_risks,
        metavar="RISK[,RISK]",
        help=f"Accept: {', '.join(RISKS)}.",
    ),
    option("--strip-finalizers", is_flag=True, help="Remove finalizers whose controller is gone."),
    option(
        "--force-finalizer",
        "force_finalizers",
        multiple=True,
        callback=_listed,
        metavar="NAME",
        help="Remove this finalizer even if its controller is alive.",
    ),
    option(
        "--stale-after",
        type=Duration(),
        default="60s",
        show_default=True,
        help="How long to watch a finalizer before removing it.",
    ),
    option(
        "--settle",
        type=Duration(),
        default="3s",
        show_default=True,
        help="How long to guard kept dependents after their owner goes.",
    ),
    option("--require-match", is_flag=True, help="Exit 1 when a target matches nothing."),
    option("--no-hooks", is_flag=True, help="Skip Helm hooks."),
    option("--no-recipes", is_flag=True, help="Ignore built-in recipes."),
    option("-v", "--verbose", is_flag=True, help="List every object."),
)

connection = _together(
    option("--kubeconfig", type=click.Path(), metavar="FILE", help="The kubeconfig to use."),
    option("--context", metavar="NAME", help="The kubeconfig context to use."),
    option("-n", "--namespace", metavar="NAME", help="Where names are looked up. Never a target."),
    option("--as", "as_user", metavar="USER", help="Act as this user."),
    option(
        "--as-group",
        "as_groups",
        multiple=True,
        metavar="GROUP",
        help="Act as a member of this group.",
    ),
    option(
        "--request-timeout",
        type=Duration(),
        default="40s",
        show_default=True,
        help="How long one request may take.",
    ),
)
