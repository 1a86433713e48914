"""The commands. The work is imported only when a command runs."""

import atexit
import gc
import os
import signal
import sys
from typing import Any

import click

from teardown.cli import options
from teardown.cli.completion import candidates, shells
from teardown.cli.completion.candidates import from_cluster, or_files
from teardown.cli.help import Command, Group
from teardown.cli.syntax import spelt_out
from teardown.recipes.shipped import shipped


class _Command(Command):
    """A command that also takes kubectl's spellings, such as `-n=shop`."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        return super().parse_args(ctx, spelt_out(args))


class _Planning(_Command):
    """`plan` or `apply`. A usage error still replaces an earlier run's report or saved plan."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        try:
            rest = super().parse_args(ctx, list(args))
            if not ctx.resilient_parsing:
                options.check_spelling(main.commands.values(), ctx)
        except click.UsageError as error:
            from teardown.cli.plan import report_misuse

            # Reading on past the mistake tells which files were asked for.
            lenient = click.Context(self, resilient_parsing=True, ignore_unknown_options=True)
            super().parse_args(lenient, args)
            report_misuse(str(self.name), lenient.params, error.format_message())
            raise
        return rest


class _Program(Group):
    """The top-level command: sets up the process, and keeps exit codes right on early exits."""

    command_class = _Command

    def main(self, *args: Any, **settings: Any) -> Any:
        if os.path.basename(sys.argv[0]).startswith("kubectl-"):  # noqa: PTH119
            settings["prog_name"] = "kubectl teardown"
        settings["complete_var"] = shells.VARIABLE
        # Modules and snapshots are large and live to the end, so collections would only walk them.
        gc.set_threshold(200_000, 50, 50)
        atexit.register(gc.freeze)
        try:
            return super().main(*args, **settings)
        except BrokenPipeError:
            # click was showing a usage error to nobody. A normal exit would flush, and fail again.
            os._exit(click.UsageError.exit_code)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except KeyboardInterrupt:  # While a command's modules load. click would exit 1.
            raise SystemExit(128 + signal.SIGINT) from None


@click.group(
    cls=_Program,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(package_name="teardown", message="teardown %(version)s")
def main() -> None:
    """Remove things from a Kubernetes cluster completely, in an order that works.

    Examples:
      teardown plan -f operator.yaml
      teardown apply --release keeper -n dams
      teardown why ns/shop
    """


@main.command(cls=_Planning, params=[*options.PLAN])
@click.argument("names", nargs=-1, metavar="[KIND/NAME]...", shell_complete=from_cluster("objects"))
def plan(**values: Any) -> None:
    """Show what would be removed, in what order, and why. Changes nothing.

    Examples:
      teardown plan ns/shop
      teardown plan -l app=shop -n shop --out shop.plan
      teardown plan -f operator.yaml --allow foreign-instances -v
    """
    from teardown.cli.plan import run_plan

    raise SystemExit(run_plan(values))


@main.command(cls=_Planning, params=[*options.APPLY])
@click.argument(
    "names",
    nargs=-1,
    metavar="[KIND/NAME... | PLAN_FILE]",
    shell_complete=or_files(from_cluster("objects")),
)
def apply(**values: Any) -> None:
    """Review a plan and carry it out. Takes targets, or the file of a saved plan.

    Examples:
      teardown apply -f operator.yaml --dry-run
      teardown apply ns/shop --strip-finalizers
      teardown apply shop.plan --yes -o json
    """
    from teardown.cli.apply import run_apply

    raise SystemExit(run_apply(values))


@main.command(params=[*options.WHY])
@click.argument(
    "name", required=False, metavar="[KIND/NAME]", shell_complete=from_cluster("objects")
)
def why(**values: Any) -> None:
    """Explain what blocks a deletion. With no name, explain everything that is stuck.

    Examples:
      teardown why
      teardown why ns/shop
    """
    from teardown.cli.why import run_why

    raise SystemExit(run_why(values))


@main.command()
@click.argument("name", required=False, shell_complete=candidates.recipes)
@click.option("--schema", is_flag=True, help="Print the JSON Schema of a recipe.")
def recipes(name: str | None, schema: bool) -> None:
    """List the built-in recipes, or print one. Needs no cluster.

    Examples:
      teardown recipes
      teardown recipes hnc > my-hnc.yaml
    """
    from teardown.cli.recipes import run_recipes

    run_recipes(name, schema)


@main.command()
@click.argument("shell", type=click.Choice(list(shells.SHELLS)), metavar="bash|zsh|fish")
def completion(shell: str) -> None:
    """Print a shell's tab completion script. Load it from the shell's start-up file.

    Examples:
      eval "$(teardown completion bash)"
      eval "$(teardown completion zsh)"
      teardown completion fish | source
    """
    click.echo((shipped("completions") / shells.SHELLS[shell].script).read_bytes(), nl=False)
