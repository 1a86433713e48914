"""Tokens, passwords and client certificates, as a kubeconfig holds them or points at them."""

import base64
import math
import time
from collections.abc import Awaitable, Callable
from pathlib import Path

from msgspec import Struct

from teardown.cluster.kubeconfig import User, shown
from teardown.model.errors import BadInput

# The kubelet replaces a mounted token minutes before it expires.
_REREAD_SECONDS = 60
_EXPIRY_MARGIN_SECONDS = 10


class Identity(Struct, frozen=True):
    """An Authorization header or a client certificate, and when to renew it."""

    authorization: str = ""
    certificate: bytes = b""
    key: bytes = b""
    renew_at: float = math.inf

    def __repr__(self) -> str:
        return "Identity(...)"


Renew = Callable[[], Awaitable[Identity]]


def stored_identity(user: User) -> Identity:
    certificate = pem("client-certificate", user.client_certificate, user.client_certificate_data)
    key = pem("client-key", user.client_key, user.client_key_data) if certificate else b""
    if certificate and not key:
        raise BadInput("the kubeconfig gives a client certificate but no client-key")
    from_files = user.token_file or user.client_certificate
    renew_at = time.time() + _REREAD_SECONDS if from_files else math.inf
    return Identity(_authorization(user), certificate, key, renew_at)


def renewal_time(expires: float) -> float:
    """A little before expiry, yet never at once: an issuer may hand out the same token again."""
    now = time.time()
    early = expires - _EXPIRY_MARGIN_SECONDS
    return early if early > now else max(expires, now + 1)


def bearer(token: str) -> str:
    token = token.strip()
    if not (token and token.isascii() and token.isprintable()):
        raise BadInput("the token is empty, or holds a line break or characters outside ASCII")
    return f"Bearer {token}"


def pem(field: str, path: str, data: str) -> bytes:
    """A kubeconfig value that is either in a file or inline as base64."""
    if path and data:
        raise BadInput(f"the kubeconfig gives both {field} and {field}-data; keep one")
    if path:
        return _read(field, path)
    try:
        return base64.b64decode("".join(data.split()), validate=True)
    except ValueError:
        raise BadInput(f"the kubeconfig's {field}-data is not valid base64") from None


def _authorization(user: User) -> str:
    if user.username or user.password:
        if user.token or user.token_file:
            raise BadInput("the kubeconfig gives both a token and a username; keep one")
        return "Basic " + base64.b64encode(f"{user.username}:{user.password}".encode()).decode()
    if user.token_file and (not user.token or Path(user.token_file).exists()):
        return bearer(_read("tokenFile", user.token_file).decode(errors="replace"))
    return user.token and bearer(user.token)


def _read(field: str, path: str) -> bytes:
    try:
        data = Path(path).read_bytes()
    except OSError as error:
        raise BadInput(f"cannot read the {field} file {shown(path)}: {error.strerror}") from None
    if not data.strip():
        raise BadInput(f"the {field} file {path} is empty")
    return data
