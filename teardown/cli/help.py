"""Lays out `--help`: options in sections, then risks, exit codes and the environment."""

import click

from teardown.model.risks import RISKS

SECTIONS = (TARGETS, REACH, SAFETY, RUNNING, OUTPUT, CONNECTION, OTHER) = (
    "Targets (they combine)",
    "What goes",
    "Safety",
    "Running",
    "Output",
    "Connection",
    "Options",
)
EXIT_CODES = {
    "0": "Done, nothing to do, or a plan that could be applied.",
    "1": "Not finished: stuck, timed out, denied or unreachable.",
    "2": "Bad usage or a bad input file.",
    "3": "Refused. Nothing was changed.",
    "4": "With `plan --exit-code`: there is something to remove.",
    "130, 143": "Interrupted. Run the same command again to go on.",
}
_ENVIRONMENT = (
    "Any option but a target can be set as a TEARDOWN_* variable, such as "
    "TEARDOWN_STALE_AFTER=2m. The command line wins, but adds to TEARDOWN_KEEP."
)


class Command(click.Command):
    """A command whose help shows examples, and options in sections."""

    def format_help_text(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """Examples are shown under the name that was run, which may be `kubectl teardown`."""
        lines = (self.help or "").partition("Examples:")
        formatter.write_paragraph()
        with formatter.indentation():
            formatter.write_text(" ".join(lines[0].split()))
        if examples := lines[2].strip().splitlines():
            program = ctx.find_root().info_name
            with formatter.section("Examples"):
                for example in examples:
                    formatter.write(f"  {example.strip().replace('teardown', program or '', 1)}\n")

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        rows: dict[str, list[tuple[str, str]]] = {section: [] for section in SECTIONS}
        for param in self.get_params(ctx):
            if isinstance(param, click.Option) and (record := param.get_help_record(ctx)):
                rows[getattr(param, "section", OTHER)].append(record)
        if rows[TARGETS]:
            rows[TARGETS].insert(0, ("KIND/NAME", "An object, by any name that kubectl accepts."))
        for title, section in rows.items():
            _write_table(formatter, title, section)

    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        if any(param.name == "allow" for param in self.params):
            _write_table(formatter, "Risks, for --allow", list(RISKS.items()))
            _write_conventions(formatter)


class Group(Command, click.Group):
    """A group whose help lists its commands in the order they were defined."""

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        self.format_commands(ctx, formatter)
        super().format_options(ctx, formatter)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        _write_conventions(formatter)


def _write_conventions(formatter: click.HelpFormatter) -> None:
    _write_table(formatter, "Exit codes", list(EXIT_CODES.items()))
    with formatter.section("Environment"):
        formatter.write_text(_ENVIRONMENT)


def _write_table(formatter: click.HelpFormatter, title: str, rows: list[tuple[str, str]]) -> None:
    if rows:
        with formatter.section(title):
            formatter.write_dl(rows)
