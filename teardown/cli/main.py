"""The commands and their options. The work is imported only when a command runs."""

from typing import Any

import click

from teardown.cli import options
from teardown.cli.options import Duration, option


class _Apply(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        # Its value comes only after `=`, so that `--dry-run ns/shop` keeps its target.
        return super().parse_args(ctx, [f"{a}=client" if a == "--dry-run" else a for a in args])


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(package_name="teardown", prog_name="teardown", message="%(prog)s %(version)s")
def main() -> None:
    """Remove things from a Kubernetes cluster completely, in an order that works.

    \b
    Examples:
      teardown plan -f operator.yaml
      teardown apply --release keeper -n dams
      teardown why ns/shop
    """


@main.command()
@options.targets
@options.planning
@option("--out", type=click.Path(dir_okay=False), metavar="FILE", help="Save the plan for `apply`.")
@option(
    "-o",
    "--output",
    type=click.Choice(["table", "json", "yaml", "dot", "mermaid"]),
    default="table",
    help="How to print the plan.",
)
@option("--exit-code", is_flag=True, help="Exit 4 if there is something to remove.")
@options.connection
def plan(**values: Any) -> None:
    """Show what would be removed, in what order, and why. Changes nothing.

    \b
    Examples:
      teardown plan ns/shop
      teardown plan -l app=shop -n shop --out shop.plan
      teardown plan -f operator.yaml --allow foreign-instances -v
    """
    from teardown.cli.plan import run_plan

    raise SystemExit(run_plan(values))


@main.command(cls=_Apply)
@options.targets
@options.planning
@option(
    "--dry-run",
    type=click.Choice(["client", "server"]),
    metavar="[=server]",
    help="Change nothing. With =server, also ask whether each delete would be accepted.",
)
@option("-y", "--yes", is_flag=True, help="Do not ask. This accepts no risk.")
@option(
    "--timeout",
    type=Duration(),
    default="15m",
    show_default=True,
    help="When to give up; 0 for never.",
)
@option(
    "--backup",
    type=click.Path(file_okay=False),
    metavar="DIR",
    help="First save what will be removed, secret values included.",
)
@option(
    "--concurrency",
    type=click.IntRange(1, 1024),
    default=64,
    show_default=True,
    metavar="N",
    help="The most requests at once.",
)
@option(
    "-o",
    "--output",
    type=click.Choice(["table", "json"]),
    default="table",
    help="With json, print one event a line.",
)
@options.connection
def apply(**values: Any) -> None:
    """Review a plan and carry it out. Takes targets, or the file of a saved plan.

    \b
    Examples:
      teardown apply -f operator.yaml --dry-run
      teardown apply ns/shop --strip-finalizers
      teardown apply shop.plan --yes -o json
    """
    from teardown.cli.apply import run_apply

    raise SystemExit(run_apply(values))


@main.command()
@click.argument("name", required=False, metavar="[KIND/NAME]")
@option(
    "-o",
    "--output",
    type=click.Choice(["table", "json"]),
    default="table",
    help="How to print the causes.",
)
@options.connection
def why(**values: Any) -> None:
    """Explain what blocks a deletion. With no name, explain everything that is stuck.

    \b
    Examples:
      teardown why
      teardown why ns/shop
    """
    from teardown.cli.why import run_why

    raise SystemExit(run_why(values))


@main.command()
@click.argument("name", required=False)
@click.option("--schema", is_flag=True, help="Print the JSON Schema of a recipe.")
def recipes(name: str | None, schema: bool) -> None:
    """List the built-in recipes, or print one. Needs no cluster.

    \b
    Examples:
      teardown recipes
      teardown recipes hnc > my-hnc.yaml
    """
    from teardown.cli.recipes import run_recipes

    run_recipes(name, schema)
