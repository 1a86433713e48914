"""Chooses the proxy for a server as kubectl does. urllib's rules differ: no CIDRs, for one."""

import os
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from urllib.parse import urlsplit

from teardown.model.errors import BadInput


def proxy_for(server: str, proxy_url: str) -> str | None:
    """NO_PROXY and the exemption of loopback do not apply to the kubeconfig's own proxy-url."""
    if proxy_url:
        return _checked(proxy_url, "the cluster's proxy-url")
    url = urlsplit(server)
    variable = f"{url.scheme.upper()}_PROXY"
    proxy = _environment(variable)
    port = url.port or (443 if url.scheme == "https" else 80)
    if not proxy or _is_exempt(url.hostname or "", port):
        return None
    return _checked(proxy if "://" in proxy else f"http://{proxy}", variable)


def _environment(name: str) -> str:
    return os.environ.get(name) or os.environ.get(name.lower(), "")


def _checked(proxy: str, origin: str) -> str:
    # The address stays out of errors because it may carry a password.
    if proxy.lower().startswith("socks"):
        raise BadInput(
            f"{origin} is a SOCKS proxy, which teardown cannot use; "
            "use an HTTP proxy, or point a context at `kubectl proxy`"
        )
    if not is_http_url(proxy):
        raise BadInput(f"{origin} must look like http://host:port")
    return proxy


def is_http_url(text: str) -> bool:
    try:
        url = urlsplit(text)
        well_formed = url.scheme in ("http", "https") and bool(url.hostname) and url.port != 0
    except ValueError:
        return False
    return well_formed and text.isprintable() and " " not in text


def _is_exempt(host: str, port: int) -> bool:
    address = _address(host)
    if host == "localhost" or (address and address.is_loopback):
        return True
    entries = (entry.strip() for entry in _environment("NO_PROXY").lower().split(","))
    return any(_matches(entry, host, port) for entry in entries if entry)


def _matches(entry: str, host: str, port: int) -> bool:
    if entry == "*":
        return True
    pattern = entry.removesuffix(f":{port}")
    if address := _address(host):
        try:
            return address in ip_network(pattern.strip("[]"), strict=False)
        except ValueError:
            return False
    if pattern.startswith((".", "*.")):
        return host.endswith(pattern.removeprefix("*"))
    return host == pattern or host.endswith(f".{pattern}")


def _address(host: str) -> IPv4Address | IPv6Address | None:
    try:
        return ip_address(host)
    except ValueError:
        return None
