"""The legacy oidc auth-provider. A refreshed token is kept in memory, never in the kubeconfig."""

import asyncio
import base64
import json
import ssl
import threading
import time
from concurrent.futures import Future

from msgspec.structs import replace

from teardown.cluster.auth.identity import Identity, bearer, renewal_time
from teardown.model.errors import TeardownError

# {"exp":1}: the Kubernetes client refreshes only a token that it finds expired.
_EXPIRED_TOKEN = "e30.eyJleHAiOjF9.e30"
_REFRESH_KEYS = ("idp-issuer-url", "client-id", "refresh-token")


class OidcProvider:
    """Supplies the kubeconfig's ID token, and refreshes it once it is expired or refused."""

    def __init__(self, config: dict[str, str], stored: Identity, timeout: float) -> None:
        self._config = {key: value for key, value in config.items() if value}
        self._stored = stored
        self._timeout = timeout

    async def renew(self) -> Identity:
        # The stored token is good for one turn: a second call means that it expired or was refused.
        token = self._config.pop("id-token", "")
        if _expiry(token) <= time.time():
            token = await self._refreshed()
        renew_at = renewal_time(_expiry(token))
        return replace(self._stored, authorization=bearer(token), renew_at=renew_at)

    async def _refreshed(self) -> str:
        for key in _REFRESH_KEYS:
            if key not in self._config:
                raise _failure(f"the kubeconfig has no {key}")
        outcome: Future[str] = Future()
        outcome.set_running_or_notify_cancel()

        def refresh() -> None:
            try:
                outcome.set_result(_refresh(self._config))
            except Exception as error:
                # Only the type: the text may quote the issuer's reply.
                outcome.set_exception(_failure(type(error).__name__))

        # The client sets no timeout, and a pool thread that hangs would keep the process alive.
        threading.Thread(target=refresh, daemon=True).start()
        try:
            token = await asyncio.wait_for(asyncio.wrap_future(outcome), self._timeout or None)
        except TimeoutError:
            raise _failure(f"the issuer gave no answer in {self._timeout:g} s") from None
        if token == _EXPIRED_TOKEN:
            raise _failure("the issuer refused")
        return token


def _refresh(config: dict[str, str]) -> str:
    # Imported here because it takes longer than the rest of the command's start.
    from kubernetes.client import Configuration
    from kubernetes.config import load_kube_config_from_dict

    # Given no CA, the client would not verify the issuer at all.
    roots = ssl.get_default_verify_paths()
    defaults = {
        "client-secret": "",
        "idp-certificate-authority": roots.cafile or roots.openssl_cafile,
    }
    working = defaults | config | {"id-token": _EXPIRED_TOKEN}
    working["idp-issuer-url"] = working["idp-issuer-url"].rstrip("/")
    kubeconfig = {
        "clusters": [{"name": "oidc", "cluster": {}}],
        "users": [{"name": "oidc", "user": {"auth-provider": {"name": "oidc", "config": working}}}],
        "contexts": [{"name": "oidc", "context": {"cluster": "oidc", "user": "oidc"}}],
    }
    load_kube_config_from_dict(kubeconfig, "oidc", Configuration(), persist_config=False)
    config["refresh-token"] = working["refresh-token"]
    return working["id-token"]


def _expiry(token: str) -> float:
    try:
        return float(json.loads(base64.urlsafe_b64decode(token.split(".")[1] + "=="))["exp"])
    except (ValueError, LookupError, TypeError):
        return 0


def _failure(cause: str) -> TeardownError:
    return TeardownError(f"the OIDC token could not be refreshed ({cause}); log in again")
