"""Failures that end a command. Each message names the cause and what to do next."""

from typing import Literal

Outcome = Literal["done", "dry-run", "refused", "invalid", "failed", "timeout", "interrupted"]


class TeardownError(Exception):
    """The command could not finish."""

    outcome: Outcome = "failed"
    exit_code = 1


class BadInput(TeardownError):
    """The command line or an input file is wrong."""

    outcome, exit_code = "invalid", 2


class Refused(TeardownError):
    """Going on would be unsafe. Nothing was changed."""

    outcome, exit_code = "refused", 3


class TimedOut(TeardownError):
    """--timeout ran out before the first write."""

    outcome = "timeout"


class Interrupted(TeardownError):
    """A signal ended the command."""

    outcome = "interrupted"

    def __init__(self, signal: int) -> None:
        super().__init__("Interrupted.")
        self.exit_code = 128 + signal
