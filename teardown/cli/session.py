"""What every command needs: streams, a connection, and failures turned into exit codes."""

import asyncio
import os
import signal
import sys
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import ExitStack
from functools import cached_property
from io import TextIOWrapper
from pathlib import Path
from typing import Any, NoReturn, TextIO, TypeVar

import click
from msgspec.structs import replace

from teardown.cli.invocation import Values, check_helm_environment, connection_flags
from teardown.cluster.api import Api
from teardown.cluster.connection import connect
from teardown.cluster.http import Http
from teardown.model.errors import Interrupted, TeardownError
from teardown.model.request import Targets
from teardown.views.text import Output

T = TypeVar("T")

_DEFAULT_CONCURRENCY = 64


class Session:
    """One command's streams, event loop and connection."""

    def __init__(self, values: Values) -> None:
        self.values = values
        self.results, self.diagnostics = _output(sys.stdout), _output(sys.stderr)
        self._cleanup = ExitStack()
        self._loop = self._cleanup.enter_context(asyncio.Runner())
        self._loop.get_loop().set_exception_handler(_report_unless_expected)

    def main(
        self, work: Callable[[], int], on_error: Callable[[TeardownError], object] | None = None
    ) -> int:
        signal.signal(signal.SIGTERM, _terminate)
        with self._cleanup:
            try:
                return work()
            except (KeyboardInterrupt, click.Abort) as stop:
                error: TeardownError = Interrupted(stop.args[0] if stop.args else signal.SIGINT)
            except TeardownError as failure:
                error = failure
            for line in str(error).splitlines():
                self.diagnostics.say(line, "red")
            if on_error:
                on_error(error)
            return error.exit_code

    def check_delivered(self) -> None:
        """For a command whose only work is to print."""
        if self.lost_output:
            raise TeardownError(self.lost_output)

    @property
    def lost_output(self) -> str:
        failure = self.results.failure
        return f"Cannot write the output: {failure.strerror}." if failure else ""

    def wait(self, job: Coroutine[Any, Any, T]) -> T:
        return self._loop.run(job)

    @cached_property
    def api(self) -> Api:
        flags = connection_flags(self.values)
        connection = connect(flags)

        async def open_http() -> Http:
            concurrency = self.values.get("concurrency", _DEFAULT_CONCURRENCY)
            return Http(connection, concurrency, flags.request_timeout)

        http = self.wait(open_http())
        http.delays.say = lambda text: self.diagnostics.say(text, "yellow")
        self._cleanup.callback(lambda: self.wait(_closed(http.close)))
        return Api(http)

    def in_namespace(self, targets: Targets) -> Targets:
        connection = self.api.http.connection
        check_helm_environment(self.values, connection)
        is_chosen = bool(connection.chosen_namespace)
        return replace(targets, namespace=connection.namespace, namespace_chosen=is_chosen)

    @property
    def requests(self) -> int:
        return self.api.http.requests if "api" in vars(self) else 0


def _output(stream: TextIO | None) -> Output:
    """Python gives None for a stream that was closed from the start."""
    stream = stream or Path(os.devnull).open("w")  # noqa: SIM115
    if isinstance(stream, TextIOWrapper):
        stream.reconfigure(errors="backslashreplace")
    return Output(stream)


def _report_unless_expected(loop: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
    """When many requests fail alike, the first ends the command and nobody awaits the others."""
    if not isinstance(context.get("exception"), TeardownError):
        loop.default_exception_handler(context)


def _terminate(signal_number: int, _: object) -> NoReturn:
    raise KeyboardInterrupt(signal_number)


async def _closed(close: Callable[[], Awaitable[None]]) -> None:
    """Requests that a failure left in flight end first, or they would complain of the closing."""
    others = asyncio.all_tasks() - {asyncio.current_task()}
    for task in others:
        task.cancel()
    await asyncio.gather(*others, return_exceptions=True)
    await close()
