"""Chunks that pass through a third worker, which can neither read nor alter them."""

import secrets
from collections.abc import Iterable, Iterator

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

from peermix_proto.certificates import PrivateKey, parse_public_key
from peermix_proto.parcels import MalformedParcel

SALT_BYTES, NONCE_BYTES = 32, 12


class Seal:
    """For one stream. Its key comes from both ends' own, its route and a salt, and its chunks are numbered."""

    def __init__(self, own: PrivateKey, other: str, route: str) -> None:
        self._shared, self._route = own.exchange(ec.ECDH(), parse_public_key(other)), route.encode()

    def close(self, chunks: Iterable[bytes]) -> Iterator[bytes]:
        yield (salt := secrets.token_bytes(SALT_BYTES))
        cipher = self._cipher(salt)
        for number, chunk in enumerate(chunks):
            yield cipher.encrypt(number.to_bytes(NONCE_BYTES), chunk, None)

    def open(self, chunks: Iterator[bytes]) -> Iterator[bytes]:
        cipher = self._cipher(next(chunks, b""))
        for number, chunk in enumerate(chunks):
            try:
                yield cipher.decrypt(number.to_bytes(NONCE_BYTES), chunk, None)
            except InvalidTag:
                raise MalformedParcel("a relayed chunk was altered on its way") from None

    def _cipher(self, salt: bytes) -> AESGCM:
        return AESGCM(HKDF(hashes.SHA256(), 32, salt, self._route).derive(self._shared))
