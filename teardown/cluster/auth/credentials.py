"""Keeps the credentials for requests current."""

import asyncio
import ssl
import time
from typing import NamedTuple
from urllib.parse import quote

from teardown.cluster.auth.exec_plugin import ExecPlugin
from teardown.cluster.auth.identity import Identity, Renew, renewal_time, stored_identity
from teardown.cluster.auth.oidc import OidcProvider
from teardown.cluster.auth.tls import tls_context
from teardown.cluster.kubeconfig import Cluster, User
from teardown.model.errors import BadInput, TeardownError
from teardown.model.request import ConnectionFlags

Headers = tuple[tuple[str, str], ...]


class Credentials(NamedTuple):
    """What one request carries."""

    headers: Headers
    ssl: ssl.SSLContext

    def __repr__(self) -> str:
        return "Credentials(...)"


class CredentialCache:
    """Holds the current credentials, and renews them on expiry or after a 401."""

    def __init__(self, cluster: Cluster, ca: bytes, user: User, flags: ConnectionFlags) -> None:
        self._ca = ca
        self._insecure = cluster.insecure_skip_tls_verify
        self._impersonation = _impersonation(user, flags)
        self._user = user
        self._renewal: asyncio.Task[Credentials] | None = None
        # Loaded now, so that a broken certificate or token file is reported before any request.
        self._identity = stored_identity(user)
        self._current = self._credentials(self._identity, self._tls(self._identity))
        self._renew_at = self._identity.renew_at
        self._renew: Renew | None = None
        if issuer := _issuer(cluster, ca, user, self._identity, flags.request_timeout):
            self._renew, self._renew_at = issuer, 0
        elif user.token_file or user.client_certificate:
            self._renew = lambda: asyncio.to_thread(self._stored_or_last)

    async def current(self) -> Credentials:
        if time.time() < self._renew_at or self._renew is None:
            return self._current
        # All callers share one renewal and its failure, and none of them can cancel it.
        if self._renewal is None or self._renewal.done():
            self._renewal = asyncio.create_task(self._renewed(self._renew))
            self._renewal.add_done_callback(lambda task: task.cancelled() or task.exception())
        return await asyncio.shield(self._renewal)

    def reject(self, used: Credentials) -> bool:
        if used is self._current:
            self._renew_at = 0
        return self._renew is not None

    async def _renewed(self, renew: Renew) -> Credentials:
        tls = self._current.ssl
        try:
            identity = await renew()
            if identity.certificate != self._identity.certificate:
                tls = await asyncio.to_thread(self._tls, identity)
        except BadInput as error:
            # The run may be well under way, so this is no usage error.
            raise TeardownError(f"the new credentials are unusable: {error}") from None
        self._identity, self._renew_at = identity, identity.renew_at
        self._current = self._credentials(identity, tls)
        return self._current

    def _stored_or_last(self) -> Identity:
        """A file caught while it is being replaced leaves the last identity in use for a moment."""
        last = self._identity
        try:
            identity = stored_identity(self._user)
            if identity.certificate != last.certificate:
                self._tls(identity)
        except BadInput:
            return Identity(last.authorization, last.certificate, last.key, renewal_time(0))
        return identity

    def _tls(self, identity: Identity) -> ssl.SSLContext:
        return tls_context(self._ca, self._insecure, identity.certificate, identity.key)

    def _credentials(self, identity: Identity, tls: ssl.SSLContext) -> Credentials:
        authorization = (
            (("Authorization", identity.authorization),) if identity.authorization else ()
        )
        return Credentials(authorization + self._impersonation, tls)


def _issuer(
    cluster: Cluster, ca: bytes, user: User, stored: Identity, timeout: float
) -> Renew | None:
    """As in kubectl, a stored token or certificate means that the plugin is not run."""
    if user.plugin and user.auth_provider:
        raise BadInput("the kubeconfig gives both exec and auth-provider; keep one")
    if user.plugin and not (stored.authorization or stored.certificate):
        return ExecPlugin(user.plugin, cluster, ca).renew
    if user.auth_provider and not stored.authorization:
        if user.auth_provider.name != "oidc":
            raise BadInput(
                f"kubectl no longer has the {user.auth_provider.name!r} auth-provider, nor does "
                "teardown; use the vendor's exec plugin (gke-gcloud-auth-plugin, kubelogin)"
            )
        return OidcProvider(user.auth_provider.config, stored, timeout).renew
    return None


def _impersonation(user: User, flags: ConnectionFlags) -> Headers:
    """Each flag replaces only its own field of the kubeconfig."""
    name = flags.as_user or user.as_user
    details = [("Impersonate-Uid", user.as_uid)] if user.as_uid else []
    details += [("Impersonate-Group", group) for group in flags.as_groups or user.as_groups]
    for key, values in user.as_user_extra.items():
        details += [(f"Impersonate-Extra-{quote(key, safe='')}", value) for value in values]
    if details and not name:
        raise BadInput("impersonating a group, UID or extra field needs a user too; add --as")
    headers = (("Impersonate-User", name), *details) if name else ()
    if not all(value.isprintable() for _, value in headers):
        raise BadInput("a name to impersonate holds a line break or another control character")
    return headers
