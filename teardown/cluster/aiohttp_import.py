"""Imports aiohttp without the fifth of our start-up that it spends on unused TLS contexts.

On import it builds two default contexts, and each parses the system's whole trust store. Every
request here brings a context of its own.
"""

import os
import ssl

_VARIABLE = ssl.get_default_verify_paths().openssl_cafile_env
_trust_store = os.environ.get(_VARIABLE)
os.environ[_VARIABLE] = os.devnull
try:
    import aiohttp
finally:
    del os.environ[_VARIABLE]
    if _trust_store is not None:
        os.environ[_VARIABLE] = _trust_store

__all__ = ["aiohttp"]
