"""Runs a kubeconfig's credential plugin.

The Kubernetes client's runner cannot be timed out or stopped, ignores interactiveMode, and runs
the plugin in the kubeconfig's folder, which kubectl does not.
"""

import asyncio
import base64
import math
import os
import re
import signal
import sys
from asyncio.subprocess import DEVNULL, PIPE
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from typing import Any

import msgspec
from msgspec import Struct

from teardown.cluster.auth.identity import Identity, bearer, renewal_time
from teardown.cluster.kubeconfig import Cluster, Plugin
from teardown.model.errors import BadInput, TeardownError
from teardown.parsing.documents import load_document

UNATTENDED_SECONDS = 60.0
# Long enough for a person to log in through a browser.
ATTENDED_SECONDS = 300.0

_GROUP = "client.authentication.k8s.io"
_VERSIONS = (f"{_GROUP}/v1", f"{_GROUP}/v1beta1")
_SECRET_NAME = re.compile("token|secret|password|key", re.IGNORECASE)
_SECRET_TEXT = re.compile(
    r"(?s:-----BEGIN.*?(?:-----END[A-Z ]*-----|$))|[\w+=-]{40,}[\w.+=-]*|eyJ[\w.-]+"
    r'|(?i:(?<=bearer )\S{12,}|(?<="token":)\s*"[^"]*")'
)


class _Status(Struct, rename="camel"):
    token: str | None = None
    client_certificate_data: str | None = None
    client_key_data: str | None = None
    expiration_timestamp: datetime | None = None


class _Reply(Struct, rename="camel"):
    api_version: str
    status: _Status


class ExecPlugin:
    """Gets a token or client certificate by running the kubeconfig's `exec` command."""

    def __init__(self, plugin: Plugin, cluster: Cluster, ca: bytes) -> None:
        if not plugin.command:
            raise BadInput("the kubeconfig's exec section has no command")
        if plugin.api_version not in _VERSIONS:
            raise BadInput(f"the kubeconfig's exec apiVersion must be {' or '.join(_VERSIONS)}")
        self._plugin = plugin
        self._spec = {"cluster": _cluster_info(cluster, ca)} if plugin.provide_cluster_info else {}

    async def renew(self) -> Identity:
        output = await self._run()
        try:
            reply = msgspec.convert(load_document(output, "", last_key_wins=True), _Reply)
        except BadInput:  # Its message could quote the token.
            raise self._failure("did not print an ExecCredential, in JSON or YAML") from None
        except msgspec.ValidationError as error:
            raise self._failure(f"did not print an ExecCredential: {error}") from None
        if reply.api_version != self._plugin.api_version:
            raise self._failure(f"did not answer in {self._plugin.api_version}, as configured")
        status = reply.status
        certificate, key = status.client_certificate_data or "", status.client_key_data or ""
        if bool(certificate) != bool(key) or not (status.token or certificate):
            raise self._failure("must return a token, or a certificate together with its key")
        expires = status.expiration_timestamp
        return Identity(
            bearer(status.token) if status.token else "",
            certificate.encode(),
            key.encode(),
            renewal_time(expires.timestamp()) if expires else math.inf,
        )

    async def _run(self) -> bytes:
        interactive = self._plugin.interactive_mode != "Never" and os.isatty(0)
        if self._plugin.interactive_mode == "Always" and not interactive:
            raise self._failure("needs a terminal on standard input (interactiveMode: Always)")
        # A person has to see a login prompt as it is printed.
        attended = interactive or (sys.stderr is not None and sys.stderr.isatty())
        with _collected() as (pipe, stderr):
            process = await self._start(interactive, None if attended else pipe)
            output = await self._output(process, attended)
        if process.returncode:
            said = self._masked(stderr.decode(errors="replace"))
            raise self._failure(f"failed with exit code {process.returncode}", said, hint=True)
        return output

    async def _output(self, process: asyncio.subprocess.Process, attended: bool) -> bytes:
        limit = ATTENDED_SECONDS if attended else UNATTENDED_SECONDS
        try:
            output, _ = await asyncio.wait_for(process.communicate(), limit)
        except (TimeoutError, asyncio.CancelledError) as error:
            with suppress(ProcessLookupError):
                (os.kill if attended else os.killpg)(process.pid, signal.SIGKILL)
            with suppress(TimeoutError):
                await asyncio.wait_for(process.wait(), 1)
            if isinstance(error, TimeoutError):
                raise self._failure(f"gave no answer in {limit:g} s; log in first") from None
            raise
        return output

    async def _start(self, interactive: bool, stderr: int | None) -> asyncio.subprocess.Process:
        plugin = self._plugin
        request = {
            "apiVersion": plugin.api_version,
            "kind": "ExecCredential",
            "spec": {"interactive": interactive, **self._spec},
        }
        variables = {variable.name: variable.value for variable in plugin.env}
        variables["KUBERNETES_EXEC_INFO"] = msgspec.json.encode(request).decode()
        try:
            return await asyncio.create_subprocess_exec(
                plugin.command,
                *plugin.args,
                env=os.environ | variables,
                stdin=None if interactive else DEVNULL,
                stdout=PIPE,
                stderr=stderr,
                start_new_session=stderr is not None,
            )
        except (OSError, ValueError) as error:
            cause = error.strerror if isinstance(error, OSError) else error
            raise self._failure(f"could not be started: {cause}", hint=True) from None

    def _masked(self, text: str) -> str:
        """The end of what the plugin said, without what looks like a credential."""
        for variable in self._plugin.env:
            if variable.value and _SECRET_NAME.search(variable.name):
                text = text.replace(variable.value, "***")
        return _SECRET_TEXT.sub("***", text).strip()[-2000:]

    def _failure(self, what: str, said: str = "", *, hint: bool = False) -> TeardownError:
        advice = self._plugin.install_hint.strip() if hint else ""
        lines = (f"the credential plugin {self._plugin.command} {what}", said, advice)
        return TeardownError("\n".join(filter(None, lines)))


@contextmanager
def _collected() -> Iterator[tuple[int, bytearray]]:
    """A pipe, and what is written to it. Nothing waits for it to close: a daemon may hold it."""
    loop, (source, pipe), text = asyncio.get_running_loop(), os.pipe(), bytearray()
    os.set_blocking(source, False)

    def drain() -> None:
        with suppress(BlockingIOError):
            while chunk := os.read(source, 65536):
                text.extend(chunk)
            loop.remove_reader(source)
            os.close(source)

    loop.add_reader(source, drain)
    try:
        yield pipe, text
    finally:
        os.close(pipe)
        drain()


def _cluster_info(cluster: Cluster, ca: bytes) -> dict[str, Any]:
    given = {
        "server": cluster.server,
        "tls-server-name": cluster.tls_server_name,
        "insecure-skip-tls-verify": cluster.insecure_skip_tls_verify,
        "certificate-authority-data": base64.b64encode(ca).decode(),
        "proxy-url": cluster.proxy_url,
    }
    extensions = {extension.name: extension.extension for extension in cluster.extensions}
    info = {key: value for key, value in given.items() if value}
    return {**info, "config": extensions.get(f"{_GROUP}/exec")}
