"""Brings refused TLS handshakes into the log. gRPC's native code tells of them only on standard error."""

import logging
import os
import re
import sys
import threading
from typing import TextIO

log = logging.getLogger(__name__)

FROM_GRPC = re.compile(r"[IWE]\d{4} [\d:.]+ +\d+ \S+\] (?P<message>.*)|WARNING: All log messages before absl.*")
CAUSES = {
    "certificate has expired": "the other end's certificate has expired",
    "CERTIFICATE_VERIFY_FAILED": "its certificate is from another authority, or made from a wrong join token",
    "PEER_DID_NOT_RETURN_A_CERTIFICATE": "it showed no certificate, and so no join token",
    "WRONG_VERSION_NUMBER": "it does not speak TLS",
}


def log_refused_handshakes() -> None:
    """Call it before gRPC is imported. Python's own output stays direct, and all else is passed on."""
    os.environ["GRPC_VERBOSITY"] = "INFO"
    native, redirected = os.pipe()
    sys.stderr = os.fdopen(os.dup(2), "w", buffering=1, errors="backslashreplace")
    for handler in logging.getLogger().handlers:
        if isinstance(handler, logging.StreamHandler):
            handler.setStream(sys.stderr)
    os.dup2(redirected, 2)
    os.close(redirected)
    threading.Thread(target=_translate, args=(os.fdopen(native, errors="replace"),), daemon=True).start()


def _translate(lines: TextIO) -> None:
    for line in lines:
        if not (match := FROM_GRPC.match(line)):
            sys.stderr.write(line)
        elif (message := match["message"] or "").startswith("Handshake failed"):
            log.warning("refused a connection: %s", next((CAUSES[each] for each in CAUSES if each in message), message))
        else:
            log.debug("gRPC: %s", message)
