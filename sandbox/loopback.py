"""Loopback addresses, and a small HTTPS server to put on them."""

import errno
import socket
import ssl
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from email.message import Message
from http.server import BaseHTTPRequestHandler
from typing import NamedTuple

from sandbox.errors import SandboxError

_CLAIM_PORT = 10999


class Request(NamedTuple):
    method: str
    path: str
    headers: Message
    body: bytes


# A status with a body, which may be a stream; or None to hang up.
Reply = tuple[int, bytes | Iterator[bytes]] | None
# Takes a request's path and body; gives a status and body, or None to hang up.
Responder = Callable[[str, bytes], tuple[int, bytes] | None]


class AddressRange:
    """A 127.N.0.0/16 that no other sandbox on this machine uses.

    The claim is a bound socket, so it ends with the process. Outgoing connections take their
    ports on 127.0.0.1, so a port found free on `host` stays free, even across a restart.
    """

    def __init__(self) -> None:
        self._claim = socket.socket()
        for octet in range(77, 255):
            self.host, self.cidr = f"127.{octet}.0.1", f"127.{octet}.0.0/16"
            try:
                self._claim.bind((self.host, _CLAIM_PORT))
            except OSError as error:
                if error.errno != errno.EADDRINUSE:
                    raise
            else:
                # Bound but never listening: every connection to it is refused.
                self.dead_end = f"http://{self.host}:{_CLAIM_PORT}"
                return
        raise SandboxError(f"Port {_CLAIM_PORT} is taken on every loopback range; free it.")

    def free_ports(self, count: int) -> list[int]:
        probes = [socket.create_server((self.host, 0)) for _ in range(count)]
        ports = [probe.getsockname()[1] for probe in probes]
        for probe in probes:
            probe.close()
        return ports

    def close(self) -> None:
        self._claim.close()


class Listener:
    """Answers one HTTPS request a connection, each on its own thread."""

    def __init__(
        self, host: str, port: int, context: ssl.SSLContext, answer: Callable[[Request], Reply]
    ) -> None:
        if not host.startswith("127."):
            raise SandboxError(f"Refusing to listen on {host}, which is not a loopback address.")
        self._context = context
        self.answer = answer
        self._listener = socket.create_server((host, port))
        self.port: int = self._listener.getsockname()[1]
        threading.Thread(target=self._accept, daemon=True).start()

    def stop(self) -> None:
        with suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self) -> None:
        with suppress(OSError):
            while True:
                peer = self._listener.accept()
                threading.Thread(target=self._serve, args=peer, daemon=True).start()

    def _serve(self, connection: socket.socket, address: tuple[str, int]) -> None:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with suppress(OSError), self._context.wrap_socket(connection, server_side=True) as secure:
            _Handler(secure, address, self)  # type: ignore[arg-type]


class HttpsServer(Listener):
    """A listener for those who need only each request's path and body."""

    def __init__(self, host: str, port: int, context: ssl.SSLContext, respond: Responder) -> None:
        super().__init__(host, port, context, lambda request: respond(request.path, request.body))


class _Handler(BaseHTTPRequestHandler):
    server: Listener  # type: ignore[assignment]

    def do_GET(self) -> None:
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if reply := self.server.answer(Request(self.command, self.path, self.headers, body)):
            code, content = reply
            self.send_response(code)
            self.send_header("Content-Type", "application/json")
            if isinstance(content, bytes):
                self.send_header("Content-Length", str(len(content)))
                content = iter([content])
            self.end_headers()
            for chunk in content:
                self.wfile.write(chunk)

    do_POST = do_PUT = do_PATCH = do_DELETE = do_GET

    def log_message(self, format: str, *args: object) -> None:
        pass
