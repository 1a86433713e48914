"""A TLS server on loopback that records who called it, and kubeconfigs that point at it."""

import json
import ssl
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import aiohttp
import yaml


class TlsMock(ThreadingHTTPServer):
    def __init__(self, context, client_ca=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        if client_ca:
            context.verify_mode = ssl.CERT_OPTIONAL
            context.load_verify_locations(client_ca)
        self.socket = context.wrap_socket(self.socket, server_side=True)
        self.url = f"https://127.0.0.1:{self.server_port}"
        self.replies = {}
        self.callers = []
        self.bodies = []
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        caller = [
            f"{name.lower()}: {value}"
            for name, value in self.headers.items()
            if name.startswith(("Authorization", "Impersonate-"))
        ]
        if certificate := self.connection.getpeercert():
            caller.append(f"certificate: {certificate['subject'][-1][0][1]}")
        self.server.callers.append(sorted(caller))
        self.server.bodies.append(self.rfile.read(int(self.headers.get("Content-Length", 0))))
        status, reply = self.server.replies.get(self.path, (200, sorted(caller)))
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())

    do_POST = do_GET

    def log_message(self, *_):
        pass


def write_kubeconfig(path, cluster, user=None, name="main", **context):
    config = {
        "current-context": name,
        "clusters": [{"name": name, "cluster": cluster}],
        "users": [{"name": name, "user": user}],
        "contexts": [{"name": name, "context": {"cluster": name, "user": name, **context}}],
    }
    path.parent.mkdir(exist_ok=True)
    path.write_text(yaml.safe_dump(config))
    return str(path)


async def seen_as(connection):
    """Make one request, and return how the mock saw the caller."""
    credentials = await connection.credentials()
    async with aiohttp.ClientSession() as session:
        response = await session.get(
            connection.server,
            headers=credentials.headers,
            ssl=credentials.ssl,
            server_hostname=connection.server_hostname,
        )
        return json.loads(await response.read())
