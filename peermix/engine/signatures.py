"""Signed statements of what an agent broadcast. Two for one round, with different digests, prove equivocation."""

import hashlib
import struct
from collections.abc import Iterable, Mapping
from typing import NamedTuple, Self

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from torch import Tensor

from peermix.state import Stateful

LAYOUT = struct.Struct("<IQ32s64s")
SIGNED = struct.Struct("<32sIIQI32s")  # run, sender, incarnation, round, phase, digest
INCARNATION = PHASE = 0  # an agent broadcasts once a round, and one that restarts alone does so in a later round


class Statement(NamedTuple):
    sender: int
    round: int
    digest: bytes
    signature: bytes

    def packed(self) -> bytes:
        return LAYOUT.pack(*self)

    @classmethod
    def unpacked(cls, content: bytes) -> list[Self]:
        """As many whole statements as there are."""
        return [cls(*fields) for fields in LAYOUT.iter_unpack(content[: len(content) - len(content) % LAYOUT.size])]


def digest(parts: Iterable[Tensor]) -> bytes:
    hasher = hashlib.sha256()
    for part in parts:
        hasher.update(part.numpy(force=True).tobytes())
    return hasher.digest()


class Keys(Stateful):
    """Private keys are made afresh for each run, not from its seed, and never leave their worker."""

    saved = ("secrets",)

    def __init__(self, agents: Iterable[int]) -> None:
        self._private = {agent: Ed25519PrivateKey.generate() for agent in agents}
        self._public: dict[int, Ed25519PublicKey] = {}
        self._run = b""

    @property
    def secrets(self) -> dict[int, bytes]:
        return {agent: key.private_bytes_raw() for agent, key in self._private.items()}

    @secrets.setter
    def secrets(self, secrets: dict[int, bytes]) -> None:
        self._private = {agent: Ed25519PrivateKey.from_private_bytes(key) for agent, key in secrets.items()}

    def own_public(self) -> dict[int, bytes]:
        return {agent: key.public_key().public_bytes_raw() for agent, key in self._private.items()}

    def trust(self, public_keys: Mapping[int, bytes]) -> None:
        self._public = {agent: Ed25519PublicKey.from_public_bytes(key) for agent, key in public_keys.items()}
        self._run = hashlib.sha256(b"".join(key for _, key in sorted(public_keys.items()))).digest()

    def sign(self, sender: int, round: int, digest: bytes, signer: int | None = None) -> Statement:
        """A statement is genuine only if its sender signs it, but a forger may try."""
        key = self._private[sender if signer is None else signer]
        return Statement(sender, round, digest, key.sign(self._signed(sender, round, digest)))

    def is_genuine(self, statement: Statement) -> bool:
        try:
            self._public[statement.sender].verify(statement.signature, self._signed(*statement[:3]))
        except InvalidSignature, KeyError:
            return False
        return True

    def proof(self, statements: Iterable[Statement]) -> dict[str, object]:
        """What anyone needs to check the statements, with any Ed25519 library."""
        first, second = statements
        signed = [
            {"message": self._signed(*each[:3]).hex(), "signature": each.signature.hex()} for each in (first, second)
        ]
        return {"public_key": self._public[first.sender].public_bytes_raw().hex(), "signed": signed}

    def _signed(self, sender: int, round: int, digest: bytes) -> bytes:
        return SIGNED.pack(self._run, sender, INCARNATION, round, PHASE, digest)
