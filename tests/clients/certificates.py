"""The client certificate of a run over TLS. all_pairs.py describes the variable."""

import os
import ssl

FOLDER = os.environ.get("CERTIFICATES")
CA, CERTIFICATE, KEY = (f"{FOLDER}/{name}" for name in ["ca.pem", "client.pem", "client.key"])


def context() -> ssl.SSLContext:
    result = ssl.create_default_context(cafile=CA)
    result.load_cert_chain(CERTIFICATE, KEY)
    return result
