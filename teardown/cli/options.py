"""Options and their TEARDOWN_* variables. This imports little, to keep `--help` quick."""

import os
import re
from collections.abc import Iterable
from functools import partial
from typing import Any

import click

from teardown.cli.completion import candidates
from teardown.cli.completion.candidates import comma_separated, from_cluster, or_files
from teardown.cli.help import CONNECTION, OTHER, OUTPUT, REACH, RUNNING, SAFETY, TARGETS
from teardown.cli.syntax import Duration
from teardown.model.namespaces import is_namespace_name
from teardown.model.risks import RISKS

_PREFIX = "TEARDOWN_"


class Option(click.Option):
    """An option that the environment can give too: TEARDOWN_STALE_AFTER for `--stale-after`."""

    def __init__(self, *names: str, section: str = OTHER, **settings: Any) -> None:
        settings.setdefault("envvar", _variable_for(names))
        settings.setdefault("callback", _given)
        super().__init__(names, **settings)
        self.section = section

    def get_help_record(self, ctx: click.Context) -> tuple[str, str] | None:
        record = super().get_help_record(ctx)
        # `--dry-run[=server]` takes no space before its value.
        return record and (record[0].replace(" [=", "[="), record[1])

    def resolve_envvar_value(self, ctx: click.Context) -> str | None:
        # click would take an empty TEARDOWN_CONTEXT for none, and aim at the current context.
        is_blank = not os.environ.get(str(self.envvar), "unset").strip()
        if is_blank and not (self.is_flag or ctx.resilient_parsing):
            raise click.UsageError(f"{self.envvar} is empty. Give it a value, or unset it.", ctx)
        return super().resolve_envvar_value(ctx)


def _variable_for(flags: Iterable[str]) -> str:
    long = next(flag for flag in flags if flag.startswith("--"))
    return _PREFIX + long[2:].upper().replace("-", "_")


def check_spelling(commands: Iterable[click.Command], ctx: click.Context) -> None:
    """TEARDOWN_DRYRUN must not delete. A name unlike any option's is the user's own business."""
    options = [p for command in commands for p in command.params if isinstance(p, click.Option)]
    given = {name for name in os.environ if name.startswith(_PREFIX)}
    for name in sorted(given - {_variable_for(option.opts) for option in options}):
        from difflib import get_close_matches

        read = [str(option.envvar).removeprefix(_PREFIX) for option in options if option.envvar]
        if close := get_close_matches(name.removeprefix(_PREFIX).upper(), read, 1, 0.75):
            raise click.UsageError(
                f"{name} sets no option. Did you mean {_PREFIX}{close[0]}? If not, rename it.", ctx
            )


def _given(_: click.Context, param: click.Parameter, value: Any) -> Any:
    """An unset shell variable leaves an empty value, or the next option, in its place."""
    for text in value if isinstance(value, tuple) else (value,):
        if isinstance(text, str) and not text.strip(" ,\t\n"):
            raise click.BadParameter("it is empty.", param=param)
        if isinstance(text, str) and re.fullmatch(r"--?[A-Za-z][\w./-]*(=.*)?", text):
            found = text.removesuffix("=client")
            raise click.BadParameter(f"it is missing: {found!r} is an option.", param=param)
    return value


def _namespace(ctx: click.Context, param: click.Parameter, value: str | None) -> str | None:
    if _given(ctx, param, value) and not is_namespace_name(value or ""):
        raise click.BadParameter(f"{value!r} cannot be the name of a namespace.", param=param)
    return value


def _listed(ctx: click.Context, param: click.Parameter, value: tuple[str, ...]) -> tuple[str, ...]:
    parts = (part.strip() for text in _given(ctx, param, value) for part in text.split(","))
    return tuple(dict.fromkeys(filter(None, parts)))


def _kept(ctx: click.Context, param: click.Parameter, value: tuple[str, ...]) -> tuple[str, ...]:
    """Keeping one more thing must not give up what the variable keeps."""
    return _listed(ctx, param, (*value, *(param.value_from_envvar(ctx) or ())))


def _risks(ctx: click.Context, param: click.Parameter, value: tuple[str, ...]) -> tuple[str, ...]:
    names = _listed(ctx, param, value)
    if unknown := [name for name in names if name not in RISKS]:
        raise click.BadParameter(f"{unknown[0]!r} is not one of {', '.join(RISKS)}.", param=param)
    return tuple(sorted(names))


def _target(*names: str, **settings: Any) -> Option:
    # A variable left over in a shell must never add to what is deleted.
    many = not settings.get("is_flag")
    return Option(*names, envvar=None, multiple=many, section=TARGETS, **settings)


def _duration(name: str, default: str, section: str, help: str) -> Option:
    return Option(
        name, type=Duration(), default=default, show_default=True, section=section, help=help
    )


def _output_format(*others: str, help: str) -> Option:
    formats = click.Choice(["table", *others])
    return _output("-o", "--output", type=formats, default="table", metavar="FORMAT", help=help)


def _output_file(name: str, help: str) -> Option:
    return _output(name, type=click.Path(dir_okay=False), metavar="FILE", help=help)


_reach = partial(Option, section=REACH)
_safety = partial(Option, section=SAFETY)
_output = partial(Option, section=OUTPUT)
_connection = partial(Option, section=CONNECTION)

_TARGETS = (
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

_PLANNING = (
    _reach("--instances", is_flag=True, help="Also remove all instances of the product's kinds."),
    _reach(
        "--keep",
        multiple=True,
        callback=_kept,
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
    _duration("--stale-after", "60s", SAFETY, "How long to watch a finalizer before removing it."),
    _duration(
        "--settle", "3s", SAFETY, "How long to guard kept dependents after their owner goes."
    ),
    _safety("--require-match", is_flag=True, help="Exit 1 when a target matches nothing."),
    _reach("--no-hooks", is_flag=True, help="Skip Helm hooks."),
    _reach("--no-recipes", is_flag=True, help="Ignore built-in recipes."),
    _output("-v", "--verbose", is_flag=True, help="List every object."),
)

_CONNECTION = (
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
        callback=_namespace,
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
    _duration("--request-timeout", "40s", CONNECTION, "How long one request may take."),
)

PLAN = (
    *_TARGETS,
    *_PLANNING,
    _output_file("--out", "Save the plan for `apply`."),
    _output_format("json", "yaml", "dot", "mermaid", help="table, json, yaml, dot or mermaid."),
    _output("--exit-code", is_flag=True, help="Exit 4 if there is something to remove."),
    *_CONNECTION,
)

APPLY = (
    *_TARGETS,
    *_PLANNING,
    _safety(
        "--dry-run",
        type=click.Choice(["client", "server"]),
        metavar="[=server]",
        help="Change nothing. With =server, also ask whether each delete would be accepted.",
    ),
    _safety("-y", "--yes", is_flag=True, help="Do not ask. This accepts no risk."),
    _duration("--timeout", "15m", RUNNING, "When to give up, planning included; 0 for never."),
    _safety(
        "--backup",
        type=click.Path(file_okay=False),
        metavar="DIR",
        help="First save what will be removed, secret values included.",
    ),
    Option(
        "--concurrency",
        type=click.IntRange(1, 1024),
        default=64,
        show_default=True,
        metavar="N",
        section=RUNNING,
        help="The most requests at once.",
    ),
    _output_format("json", help="table, or json for one event a line."),
    _output_file("--junit", "Write a JUnit report, whatever the outcome."),
    *_CONNECTION,
)

WHY = (_output_format("json", help="table or json."), *_CONNECTION)
