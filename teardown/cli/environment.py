"""The TEARDOWN_* variables that stand for options."""

import os
from collections.abc import Iterable

import click

_PREFIX = "TEARDOWN_"


def variable_for(flags: Iterable[str]) -> str:
    long = next(flag for flag in flags if flag.startswith("--"))
    return _PREFIX + long[2:].upper().replace("-", "_")


def check_spelling(commands: Iterable[click.Command], ctx: click.Context) -> None:
    """TEARDOWN_DRYRUN must not delete. A name unlike any option's is the user's own business."""
    options = [p for command in commands for p in command.params if isinstance(p, click.Option)]
    given = {name for name in os.environ if name.startswith(_PREFIX)}
    for name in sorted(given - {variable_for(option.opts) for option in options}):
        from difflib import get_close_matches

        read = [str(option.envvar).removeprefix(_PREFIX) for option in options if option.envvar]
        if close := get_close_matches(name.removeprefix(_PREFIX).upper(), read, 1, 0.75):
            raise click.UsageError(
                f"{name} sets no option. Did you mean {_PREFIX}{close[0]}? If not, rename it.", ctx
            )
