"""Requests to the API server, with bounded concurrency and retries."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager, suppress
from functools import partial
from itertools import count
from typing import Any
from urllib.parse import urlencode

import msgspec
from yarl import URL

from teardown.cluster.aiohttp_import import aiohttp
from teardown.cluster.connection import Connection
from teardown.cluster.delays import Delays
from teardown.cluster.errors import ApiError, Unauthorized, Unreachable
from teardown.cluster.retries import Retries
from teardown.model.errors import TeardownError

JSON = "application/json"
_CONNECT_TIMEOUT = 5.0
_FIRST_REQUESTS = 5
_WARM_CONNECTIONS = 55  # With the first requests, about one for each kind that a survey lists.
_WARM_PATIENCE = 0.05
# The server is asked to end each watch after this long, so a longer silence is a dead connection.
WATCH_SECONDS = 10
_WATCH_TIMEOUT = aiohttp.ClientTimeout(sock_connect=_CONNECT_TIMEOUT, sock_read=WATCH_SECONDS + 2)
_READY_TIMEOUT = aiohttp.ClientTimeout(2)
_METADATA_ONLY = f"{JSON};as=Partial"

Headers = tuple[tuple[str, str], ...]
Params = Mapping[str, str]


class Http:
    """Sends authenticated requests to one API server, and turns failures into our errors."""

    def __init__(self, connection: Connection, concurrency: int, request_timeout: float) -> None:
        self.connection = connection
        self.concurrency = concurrency
        self.retries = Retries()
        self.delays = Delays(connection.server, request_timeout, self.retries, self._is_ready)
        self.requests = 0
        self._whole_objects_only = False
        self._slots = asyncio.Semaphore(concurrency)
        self._writes_in_flight = 0
        self._writes_allowed = True
        self._timeout = aiohttp.ClientTimeout(request_timeout, sock_connect=_CONNECT_TIMEOUT)
        # It leaves time to ask whether the server itself is up.
        self._api_timeout = aiohttp.ClientTimeout(
            self.delays.limit + 3, sock_connect=_CONNECT_TIMEOUT
        )
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0),
            cookie_jar=aiohttp.DummyCookieJar(),
            headers={"User-Agent": "teardown"},
            # Compressing a list costs the server more time than sending it saves.
            skip_auto_headers=("Accept-Encoding",),
            proxy=connection.proxy,
            read_bufsize=2**20,
        )

    async def close(self) -> None:
        await self._session.close()

    async def read(self, path: str, params: Params | None = None, accept: str = JSON) -> bytes:
        return await self.send("GET", path, None, params=params, accept=accept)

    async def send(
        self,
        method: str,
        path: str,
        body: Any,
        *,
        params: Params | None = None,
        accept: str = JSON,
        content_type: str = JSON,
        write: bool = True,
        user: str = "",
        api: str = "",
        before_retry: Callable[[], Awaitable[None]] | None = None,
    ) -> bytes:
        """`user` is one to impersonate. `api` names what answers, if it may hang by itself."""
        attempts = count()
        timeout = self._api_timeout if api else self._timeout
        write = write and method != "GET"
        data = None if body is None else msgspec.json.encode(body)
        headers = (("Content-Type", content_type), *([("Impersonate-User", user)] if user else ()))

        async def attempt() -> bytes:
            if next(attempts) and before_retry:
                self._slots.release()  # It makes requests of its own.
                try:
                    await before_retry()
                finally:
                    await self._slots.acquire()
            while write and not self._writes_allowed:
                await asyncio.sleep(0.05)
            self._writes_in_flight += write
            try:
                with self._translated_errors():
                    response = await self._accepted(
                        accept,
                        partial(self._open, method, path, params, data, timeout, headers),
                    )
                    reply = await response.read()
                    return self._checked(response, reply) if accept.startswith(JSON) else reply
            finally:
                self._writes_in_flight -= write

        # The slot is held through each pause, so a server that pushes back gets fewer requests.
        async with self._slots:
            try:
                with self.delays.noticed(api or f"{method} {path}"):
                    return await (
                        self.delays.read(api, attempt) if api else self.retries.call(attempt)
                    )
            except ApiError as error:
                if error.means(401):
                    raise Unauthorized(
                        f"{self.connection.server} rejected the credentials of context "
                        f"{self.connection.context}. Log in again, or choose another --context."
                    ) from None
                raise

    @asynccontextmanager
    async def warming_up(self) -> AsyncIterator[None]:
        """Opens connections while the block waits for its replies, which saves two round trips."""

        async def connect() -> None:
            with suppress(TeardownError), self._translated_errors():
                await (await self._open("GET", "/version", None, None, self._timeout)).read()

        spare = min(self.concurrency - _FIRST_REQUESTS, _WARM_CONNECTIONS)
        openings = [asyncio.create_task(connect()) for _ in range(spare)]
        yield
        if openings:
            await asyncio.wait(openings, timeout=_WARM_PATIENCE)

    async def lines(self, path: str, params: Params, accept: str) -> AsyncIterator[list[bytes]]:
        """A streamed reply, in batches of whole lines. It is not retried and takes no slot."""
        with self._translated_errors():
            params = {**params, "timeoutSeconds": str(WATCH_SECONDS)}
            opening = partial(self._open, "GET", path, params, None, _WATCH_TIMEOUT, ())
            async with await self._accepted(accept, opening) as reply:
                rest = b""
                async for chunk in reply.content.iter_any():
                    *whole, rest = (rest + chunk).split(b"\n")
                    yield [self._checked(reply, line) for line in whole]

    @asynccontextmanager
    async def writes_stopped(self, patience: float) -> AsyncIterator[None]:
        """Lets writes in flight finish, and holds back others until their tasks are cancelled."""
        self._writes_allowed = False
        deadline = time.monotonic() + patience
        try:
            while self._writes_in_flight and time.monotonic() < deadline:
                await asyncio.sleep(0.01)
            yield
        finally:
            self._writes_allowed = True

    async def _is_ready(self) -> bool:
        try:
            with self._translated_errors():
                await (await self._open("GET", "/readyz", None, None, _READY_TIMEOUT)).read()
        except TeardownError as error:  # A gateway may not pass this path, which is an answer too.
            return isinstance(error, ApiError) and error.status < 500
        return True

    async def _accepted(
        self, accept: str, opening: Callable[[str], Awaitable[aiohttp.ClientResponse]]
    ) -> aiohttp.ClientResponse:
        """Some proxies reject a request for metadata alone, which is only a saving."""
        if not accept.startswith(_METADATA_ONLY):
            return await opening(accept)
        try:
            return await opening(JSON if self._whole_objects_only else accept)
        except ApiError as error:
            if not error.rejects_metadata:
                raise
        response = await opening(JSON)
        self._whole_objects_only = True
        return response

    async def _open(
        self,
        method: str,
        path: str,
        params: Params | None,
        data: bytes | None,
        timeout: aiohttp.ClientTimeout,
        headers: Headers = (),
        accept: str = "*/*",
    ) -> aiohttp.ClientResponse:
        address = self.connection.server + path + (f"?{urlencode(params)}" if params else "")
        for renewed in (False, True):
            credentials = await self.connection.credentials()
            self.requests += 1
            response = await self._session.request(
                method,
                URL(address, encoded=True),
                data=data,
                headers=(("Accept", accept), *headers, *credentials.headers),
                ssl=credentials.ssl,
                server_hostname=self.connection.server_hostname,
                allow_redirects=False,
                timeout=timeout,
            )
            self.retries.contacted = True
            if response.status < 300:
                if path.startswith("/api"):  # The other paths answer before RBAC has loaded.
                    self.retries.note_success()
                return response
            error = self._error(response, await response.read())
            if renewed or not error.means(401) or not self.connection.reject(credentials):
                break
        raise error

    def _checked(self, response: aiohttp.ClientResponse, body: bytes) -> bytes:
        """A gateway's own `{}` would pass for an empty list, or a completed delete."""
        if not (body.startswith(b"{") and b'"kind"' in body):
            raise self._error(response, body)
        return body

    def _error(self, response: aiohttp.ClientResponse, body: bytes) -> ApiError:
        header = response.headers.get("Retry-After", "")
        pause = int(header) if header.isdigit() else 0
        return ApiError(self.connection.server, response.status, body, pause)

    @contextmanager
    def _translated_errors(self) -> Iterator[None]:
        try:
            yield
        except (aiohttp.ClientError, OSError) as error:
            # A quick restart refuses no connection. It only breaks those that were open.
            if self.retries.contacted and not isinstance(error, TimeoutError):
                self.retries.note_break()
            raise Unreachable(
                f"Cannot reach {self.connection.server} (context {self.connection.context}): "
                f"{_cause(error)}. Check the network and the kubeconfig, then run again.",
                lasting=isinstance(error, aiohttp.ClientConnectorCertificateError),
            ) from None


def _cause(error: Exception) -> str:
    """Some of aiohttp's own messages quote the proxy's address, password included."""
    if isinstance(error, aiohttp.ClientConnectorCertificateError):
        return str(error.certificate_error)
    if isinstance(error, aiohttp.ClientResponseError):
        return f"the proxy answered {error.status}"
    if isinstance(error, aiohttp.ClientConnectorError):
        refused = isinstance(error.os_error, ConnectionRefusedError)
        return "connection refused" if refused else str(error.strerror or "connection failed")
    return "no answer in time" if isinstance(error, TimeoutError) else "the connection broke"
