"""Decides which cluster to talk to and as whom, as kubectl would. Contacts nothing."""

import hashlib
import os
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

from teardown.cluster import kubeconfig
from teardown.cluster.auth.credentials import CredentialCache, Credentials
from teardown.cluster.auth.identity import pem
from teardown.cluster.kubeconfig import Cluster, Context, Kubeconfig, User
from teardown.cluster.proxies import is_http_url, proxy_for
from teardown.model.errors import BadInput, TeardownError
from teardown.model.request import ConnectionFlags

SERVICE_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")


class Connection:
    """The server, namespace and credentials that the kubeconfig and flags settle on."""

    def __init__(
        self, context: str, namespace: str, cluster: Cluster, user: User, flags: ConnectionFlags
    ) -> None:
        self.context = context
        self.chosen_namespace = flags.namespace or namespace or _pod_namespace()
        self.namespace = self.chosen_namespace or "default"
        self.server = _server_url(cluster.server)
        self.server_hostname = cluster.tls_server_name or None
        self.proxy = proxy_for(self.server, cluster.proxy_url)
        if self.server.startswith("http://"):
            # Like kubectl, never send credentials in the clear.
            cluster, user = Cluster(insecure_skip_tls_verify=True), _impersonation_only(user)
            self.server_hostname = None
        ca = _certificate_authority(cluster)
        self.ca_digest = hashlib.sha256(ca).hexdigest() if ca else ""
        self.impersonates = bool(flags.as_user or user.as_user)
        self._cache = CredentialCache(cluster, ca, user, flags)

    async def credentials(self) -> Credentials:
        """What the next request should carry. The TLS context changes only with the certificate."""
        return await self._cache.current()

    def reject(self, used: Credentials) -> bool:
        """Report a 401. True if a retry could carry other credentials. Callers bound retries."""
        return self._cache.reject(used)


def connect(flags: ConnectionFlags) -> Connection:
    config = kubeconfig.load(flags.kubeconfig)
    if config == Kubeconfig() and not flags.context:
        return _in_cluster(flags)
    name = flags.context or config.current_context
    context = _context(config, name, flags)
    try:
        cluster = config.clusters.get(context.cluster)
        user = config.users.get(context.user) if context.user else User()
        if cluster is None:
            raise BadInput(f"the kubeconfig does not define its cluster {context.cluster!r}")
        if user is None:
            raise BadInput(f"the kubeconfig does not define its user {context.user!r}")
        return Connection(name, context.namespace, cluster, user, flags)
    except BadInput as error:
        raise BadInput(f"context {name!r}: {error}") from None


def _context(config: Kubeconfig, name: str, flags: ConnectionFlags) -> Context:
    if name in config.contexts:
        return config.contexts[name]
    problem = f"there is no context {name!r}" if name else "no current context is set"
    known = sorted(config.contexts)
    choices = ", ".join(known[:10]) + (", ..." if known[10:] else "")
    advice = f"pass --context with one of: {choices}" if known else "it defines none"
    raise BadInput(f"{problem} in {_searched(flags)}; {advice}")


def _in_cluster(flags: ConnectionFlags) -> Connection:
    # kubectl would fall back even when a kubeconfig was named, so that a CI job whose file is
    # missing would act on the cluster that runs the job.
    named = flags.kubeconfig or os.environ.get("KUBECONFIG")
    server = _pod_server()
    if named or not server:
        advice = "pass --kubeconfig or set KUBECONFIG"
        if server:
            advice = "fix that file, or name none to use this Pod's service account"
        raise TeardownError(f"no cluster is configured in {_searched(flags)}; {advice}")
    cluster = Cluster(server, certificate_authority=str(SERVICE_ACCOUNT / "ca.crt"))
    user = User(token_file=str(SERVICE_ACCOUNT / "token"))
    return Connection("in-cluster", "", cluster, user, flags)


def _searched(flags: ConnectionFlags) -> str:
    paths = [str(path) for path in kubeconfig.search_path(flags.kubeconfig)]
    # Judged whole, since the colons of a pasted kubeconfig cut it into short pieces.
    missing = kubeconfig.shown(", ".join(paths))
    return ", ".join(filter(os.path.exists, paths)) or missing or "KUBECONFIG"


def _pod_server() -> str | None:
    host = os.environ.get("KUBERNETES_SERVICE_HOST")
    port = os.environ.get("KUBERNETES_SERVICE_PORT")
    if not (host and port and (SERVICE_ACCOUNT / "token").is_file()):
        return None
    return f"https://[{host}]:{port}" if ":" in host else f"https://{host}:{port}"


def _pod_namespace() -> str:
    if _pod_server():
        with suppress(OSError):
            declared = os.environ.get("POD_NAMESPACE")
            return declared or (SERVICE_ACCOUNT / "namespace").read_text().strip()
    return ""


def _server_url(server: str) -> str:
    url = server if "://" in server else f"http://{server}"
    if not is_http_url(url) or "@" in urlsplit(url).netloc:
        raise BadInput("the cluster's server must look like https://host:port, with no password")
    return urlsplit(url)._replace(query="", fragment="").geturl().rstrip("/")


def _certificate_authority(cluster: Cluster) -> bytes:
    path, data = cluster.certificate_authority, cluster.certificate_authority_data
    if (path or data) and cluster.insecure_skip_tls_verify:
        raise BadInput("insecure-skip-tls-verify cannot go with a certificate authority; keep one")
    return pem("certificate-authority", path, data)


def _impersonation_only(user: User) -> User:
    return User(
        as_user=user.as_user,
        as_uid=user.as_uid,
        as_groups=user.as_groups,
        as_user_extra=user.as_user_extra,
    )
