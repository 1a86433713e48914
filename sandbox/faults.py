"""A relay in front of the API server that breaks requests on purpose."""

import http.client
import json
import random
import socket
import ssl
import struct
import threading
from collections import Counter
from collections.abc import Callable
from contextlib import closing, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple, Self
from urllib.parse import parse_qsl, urlencode, urlsplit

from sandbox.cluster import Sandbox

RESET_BEFORE, RESET_AFTER, CUT, EXPIRE = "reset-before", "reset-after", "cut", "expire"
SILENCE = "silence"  # A watch is accepted, and then carries nothing, not even its end.
WEB_PAGE, EMPTY_JSON = "web-page", "empty-json"
_FALSE_SUCCESSES = {WEB_PAGE: b"<html>\n<body>Sign in</body>\n</html>\n", EMPTY_JSON: b"{}\n"}
_OWN_HEADERS = {"connection", "content-length", "transfer-encoding", "host"}


class Request(NamedTuple):
    method: str
    path: str
    query: dict[str, str]
    authorization: str
    accept: str

    @property
    def is_watch(self) -> bool:
        return "watch" in self.query

    @property
    def is_write(self) -> bool:
        return self.method != "GET" and "selfsubject" not in self.path


Fault = int | str | None  # A status to answer with, one of the names above, or no fault.


def seeded(seed: int, rate: float) -> Callable[[Request], Fault]:
    """Fails a share of all requests. Watches and continue tokens also expire at that rate."""
    chance = random.Random(seed)

    def choose(request: Request) -> Fault:
        if (request.is_watch or "continue" in request.query) and chance.random() < rate * 2:
            return chance.choice([EXPIRE, CUT]) if request.is_watch else EXPIRE
        faults: list[Fault] = [429, 500, 503, RESET_BEFORE, RESET_AFTER]
        return chance.choice(faults) if chance.random() < rate else None

    return choose


class FaultRelay(ThreadingHTTPServer):
    """`choose` sees each request first. `page` shrinks list pages, so that lists need tokens."""

    daemon_threads = True
    request_queue_size = 256

    def __init__(
        self, sandbox: Sandbox, choose: Callable[[Request], Fault], *, page: int = 0
    ) -> None:
        super().__init__((sandbox.host, 0), _Handler)
        self.sandbox, self.choose, self.page = sandbox, choose, page
        self.url = f"https://{sandbox.host}:{self.server_address[1]}"
        self.injected: Counter[Fault] = Counter()
        self.upstream_tls = ssl.create_default_context(cafile=sandbox.authority.cert)
        tls = sandbox.authority.server_context(sandbox.host)
        self.socket = tls.wrap_socket(self.socket, server_side=True, do_handshake_on_connect=False)

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    server: FaultRelay
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self) -> None:
        sandbox, tls = self.server.sandbox, self.server.upstream_tls
        self._upstream = http.client.HTTPSConnection(sandbox.host, sandbox.port, context=tls)
        # Either side may vanish, and then the other should see just that.
        with closing(self._upstream), suppress(OSError, http.client.HTTPException):
            super().handle()

    def log_message(self, format: str, *args: object) -> None:
        pass

    def _relay(self) -> None:
        url = urlsplit(self.path)
        query = dict(parse_qsl(url.query))
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        authorization, accept = (self.headers.get(name, "") for name in ("Authorization", "Accept"))
        request = Request(self.command, url.path, query, authorization, accept)
        fault = self.server.choose(request)
        self.server.injected[fault] += 1
        if fault == RESET_BEFORE:
            return self._reset()
        if fault == SILENCE:
            return self._fall_silent()
        if fault in _FALSE_SUCCESSES:
            return self._answer(200, [], _FALSE_SUCCESSES[str(fault)])
        if fault == EXPIRE or isinstance(fault, int):
            return self._refuse(410 if fault == EXPIRE else int(fault or 0), request)

        if self.server.page and query.get("limit", "0") != "0":
            query["limit"] = str(self.server.page)
        self._upstream.putrequest(
            self.command, f"{url.path}?{urlencode(query)}", skip_accept_encoding=True
        )
        for name, value in self.headers.items():
            if name.lower() != "host":
                self._upstream.putheader(name, value)
        self._upstream.endheaders(body)
        reply = self._upstream.getresponse()
        if fault == RESET_AFTER:
            return self._reset()
        headers = [(k, v) for k, v in reply.getheaders() if k.lower() not in _OWN_HEADERS]
        if request.is_watch and reply.status == 200:
            return self._stream(reply, headers, cut=fault == CUT)
        return self._answer(reply.status, headers, reply.read())

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = _relay

    def _refuse(self, code: int, request: Request) -> None:
        status = {"kind": "Status", "code": code, "message": f"injected {code}"}
        if code == 429:
            self._answer(
                code, [("Retry-After", "1")], b"Too many requests, please try again later."
            )
        elif code == 302:
            self._answer(code, [("Location", "/login")], _FALSE_SUCCESSES[WEB_PAGE])
        elif code == 410 and request.is_watch:
            self._answer(200, [], json.dumps({"type": "ERROR", "object": status}).encode() + b"\n")
        else:
            self._answer(code, [("Content-Type", "application/json")], json.dumps(status).encode())

    def _begin(self, code: int, headers: list[tuple[str, str]]) -> None:
        self.send_response_only(code)
        for header in headers:
            self.send_header(*header)
        self.end_headers()

    def _answer(self, code: int, headers: list[tuple[str, str]], body: bytes) -> None:
        self._begin(code, [*headers, ("Content-Length", str(len(body)))])
        self.wfile.write(body)

    def _stream(
        self, reply: http.client.HTTPResponse, headers: list[tuple[str, str]], *, cut: bool
    ) -> None:
        self._begin(200, [*headers, ("Transfer-Encoding", "chunked")])
        while data := reply.read1():
            data = data[: len(data) // 2] if cut else data
            self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))
            if cut:
                return self._reset()
        self.wfile.write(b"0\r\n\r\n")
        return None

    def _fall_silent(self) -> None:
        self._begin(200, [("Content-Type", "application/json"), ("Transfer-Encoding", "chunked")])
        self.close_connection = True
        self.rfile.read()  # Until the client hangs up.

    def _reset(self) -> None:
        self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        self.close_connection = True
