"""How a join token authenticates a worker and a coordinator to each other, without being sent.

Both stretch the token into the key of a small authority. The worker signs itself a ticket with it, and so passes the
TLS handshake; the coordinator signs its answer with it. The key is salted with the coordinator's own public key, so
whatever is shown to an impostor is of no use at the real one.
"""

import hashlib
import hmac
import re
import socket
import ssl
from functools import lru_cache

from cryptography import x509
from cryptography.hazmat.primitives.asymmetric import ec

from peermix_proto.addresses import split
from peermix_proto.certificates import CURVE, FOREVER, Identity, new_key, public_key_of

PINNED = re.compile(r"peermix1-(?P<authority>[0-9a-f]{32})-[0-9a-f]{48}")
SCRYPT = {"n": 2**15, "r": 8, "p": 1, "maxmem": 2**26}  # slows the guessing of a token that someone made up
SHORTEST_SECRET = 31  # bytes, so that the number is below the curve's order
MOST_HANDSHAKE_READS = 64


def pinned_token(authority: str, secret: str) -> str:
    """It names its coordinator, so that not even another holder can pose as that."""
    return f"peermix1-{authority}-{secret}"


def pin_of(token: str) -> str | None:
    return match["authority"] if (match := PINNED.fullmatch(token)) else None


class TokenKey:
    def __init__(self, token: str, authority: str) -> None:
        """`authority` is the fingerprint of the coordinator's."""
        stretched = hashlib.scrypt(token.encode(errors="surrogateescape"), salt=authority.encode(), **SCRYPT)
        key = ec.derive_private_key(int.from_bytes(stretched[:SHORTEST_SECRET]) + 1, CURVE)
        self._signer, self._proof_key = Identity.self_signed(key, "peermix join token"), stretched[32:]
        self.root = self._signer.certificate

    def ticket(self) -> Identity:
        key = new_key()
        return Identity(key, self._signer.issue(public_key_of(key), FOREVER))

    def proof(self, certificate: bytes) -> bytes:
        return hmac.digest(self._proof_key, certificate, "sha256")


token_key = lru_cache(maxsize=4)(TokenKey)


def certificate_at(address: str, timeout: float) -> x509.Certificate:
    """What a server shows, as yet unverified. Raises `OSError`.

    The handshake's last message is never sent, since the server would log it as a caller without a certificate.
    """
    context, incoming, outgoing = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT), ssl.MemoryBIO(), ssl.MemoryBIO()
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    session = context.wrap_bio(incoming, outgoing)
    with socket.create_connection(split(address), timeout) as connection:
        for _ in range(MOST_HANDSHAKE_READS):
            try:
                session.do_handshake()
                return x509.load_der_x509_certificate(session.getpeercert(binary_form=True) or b"")
            except ssl.SSLWantReadError:
                connection.sendall(outgoing.read())
            except ssl.SSLError, ValueError:
                break
            if not incoming.write(connection.recv(2**16)):
                break
    raise ConnectionError("what answers there does not speak TLS; give the gRPC port, and run one version of peermix")
