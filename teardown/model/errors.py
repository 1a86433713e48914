"""Failures that end a command. Each message names the cause and what to do next."""


class TeardownError(Exception):
    """The command could not finish."""

    exit_code = 1


class BadInput(TeardownError):
    """The command line or an input file is wrong."""

    exit_code = 2


class Refused(TeardownError):
    """Going on would be unsafe. Nothing was changed."""

    exit_code = 3
