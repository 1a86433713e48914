"""A TCP relay that adds a round trip. It runs as a process of its own."""

import asyncio
import subprocess
import sys
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def delayed(host: str, port: int, round_trip: float) -> Iterator[str]:
    """Gives the server's address as seen through the relay. With no delay, there is no relay."""
    if not round_trip:
        yield f"https://{host}:{port}"
        return
    argv = [sys.executable, __file__, host, str(port), str(round_trip)]
    # It ends when its input closes, so that it cannot outlive a benchmark that is killed.
    with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as relay:
        assert relay.stdout
        yield f"https://{host}:{relay.stdout.readline().strip()}"


class _Side(asyncio.Protocol):
    """Hands what it receives to the other side, half a round trip later."""

    def __init__(self, delay: float, other: "_Side | None" = None) -> None:
        self.delay, self.other = delay, other
        self.transport: asyncio.WriteTransport
        self._queue: deque[bytes | None] = deque()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        assert isinstance(transport, asyncio.Transport)
        self.transport = transport

    def data_received(self, data: bytes | None) -> None:
        self._queue.append(data)
        asyncio.get_running_loop().call_later(self.delay, self._deliver)

    def connection_lost(self, exc: Exception | None) -> None:
        self.data_received(None)

    def _deliver(self) -> None:
        data = self._queue.popleft()
        if self.other and not self.other.transport.is_closing():
            self.other.transport.write(data) if data else self.other.transport.close()


async def _serve(host: str, port: int, round_trip: float) -> None:
    loop = asyncio.get_running_loop()
    openings = set()

    class Client(_Side):
        def connection_made(self, transport: asyncio.BaseTransport) -> None:
            super().connection_made(transport)
            assert isinstance(transport, asyncio.Transport)
            transport.pause_reading()
            openings.add(task := loop.create_task(self._open(transport)))
            task.add_done_callback(openings.discard)

        async def _open(self, transport: asyncio.Transport) -> None:
            await asyncio.sleep(round_trip)  # TCP's own handshake.
            _, self.other = await loop.create_connection(
                lambda: _Side(self.delay, self), host, port
            )
            transport.resume_reading()

    server = await loop.create_server(lambda: Client(round_trip / 2), host, 0, backlog=1024)
    print(server.sockets[0].getsockname()[1], flush=True)
    await asyncio.to_thread(sys.stdin.read)


if __name__ == "__main__":
    asyncio.run(_serve(sys.argv[1], int(sys.argv[2]), float(sys.argv[3])))
