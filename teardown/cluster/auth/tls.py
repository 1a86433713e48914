"""TLS settings for the API server, built without writing a key to disk."""

import os
import ssl
from collections.abc import Iterator
from contextlib import contextmanager

from teardown.model.errors import BadInput


def tls_context(ca: bytes, insecure: bool, certificate: bytes, key: bytes) -> ssl.SSLContext:
    # Not create_default_context: from Python 3.13 its strict checks reject older cluster CAs.
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    # As in kubectl, an intermediate CA can be the root of trust.
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    if insecure:
        context.check_hostname = False
        context.verify_mode = ssl.CERT_NONE
    elif ca:
        try:
            context.load_verify_locations(cadata=ca.decode("ascii", "ignore"))
        except (ssl.SSLError, ValueError):
            raise BadInput("the cluster's certificate authority is not a PEM certificate") from None
    else:
        context.load_default_certs()
    if certificate:
        try:
            with _in_memory(certificate) as certificate_path, _in_memory(key) as key_path:
                # Without a password, OpenSSL would prompt for one.
                context.load_cert_chain(certificate_path, key_path, password="")
        except OSError as error:
            raise BadInput(
                "the client certificate and key must be a matching PEM pair "
                f"with no passphrase ({error.strerror})"
            ) from None
    return context


@contextmanager
def _in_memory(data: bytes) -> Iterator[str]:
    """OpenSSL loads keys only by path, and a temporary file would outlive kill -9."""
    reader, writer = os.pipe()
    try:
        with os.fdopen(writer, "wb") as stream:
            # More than the pipe holds must fail, since nothing is reading yet.
            os.set_blocking(writer, False)
            stream.write(data)
        yield f"/dev/fd/{reader}"
    finally:
        os.close(reader)
