"""How durations and short options are written on the command line."""

import re
from typing import Any

import click

_UNITS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "": 1}


class Duration(click.ParamType[float]):
    """Converts a duration such as `90s` or `1h30m` to seconds."""

    name = "duration"

    def convert(
        self, value: Any, param: click.Parameter | None, ctx: click.Context | None
    ) -> float:
        text = str(value).strip()
        if not re.fullmatch(r"(\d{1,9}(\.\d+)?(ms|s|m|h))+|\d{1,9}(\.\d+)?", text):
            self.fail(f"{value!r} is not a duration such as 90s, 15m or 1h30m.", param, ctx)
        return sum(float(n) * _UNITS[unit] for n, unit in re.findall(r"([\d.]+)([a-z]*)", text))


def spelt_out(args: list[str]) -> list[str]:
    """`-n=shop` means `-n shop`, as in kubectl, and `--dry-run ns/shop` keeps its target."""
    split = (arg.split("=", 1) if re.match("-[flno]=", arg) else [arg] for arg in args)
    return [f"{arg}=client" if arg == "--dry-run" else arg for parts in split for arg in parts]
