"""The coordinator's certificate authority, and the join token that leads to it."""

import logging
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path

from cryptography import x509

from peermix.errors import InputError
from peermix_coordinator import tokens
from peermix_proto.certificates import Identity, fingerprint, key_from_pem, new_key, public_key_of
from peermix_proto.channels import Host
from peermix_proto.joining import TokenKey, pin_of, pinned_token
from peermix_proto.private_files import write_private

log = logging.getLogger(__name__)

FILE = "authority.pem"


@dataclass(frozen=True)
class AuthoritySettings:
    certificate_life: timedelta = timedelta(days=30)
    join_token_file: Path | None = None  # gets a copy of the token


class Authority:
    """Its own certificate is also the one that the coordinator serves."""

    def __init__(self, state: Path, settings: AuthoritySettings) -> None:
        self._state, self._token_file = state, settings.join_token_file
        self.certificate_life = settings.certificate_life
        try:
            self.identity = _kept_identity(state / FILE)
            self._fingerprint = fingerprint(public_key_of(self.identity.key))
            self._take_up_token()
        except OSError as error:
            raise InputError(f"{error.filename}: {error.strerror}") from None

    def as_host(self) -> Host:
        return Host(self.identity, [self.identity.certificate, self.token_key.root])

    def replace_token(self) -> None:
        tokens.retire(self._token, self._state)
        (self._state / tokens.FILES[tokens.JOIN]).unlink(missing_ok=True)  # an earlier one may lie there
        self._take_up_token()

    def _take_up_token(self) -> None:
        self._token = tokens.ensure(
            tokens.JOIN, self._state, lambda: pinned_token(self._fingerprint, tokens.new_secret())
        )
        given = tokens.from_environment(tokens.JOIN)
        if pin_of(self._token) not in (None, self._fingerprint):
            source = tokens.JOIN if given == self._token else self._state / tokens.FILES[tokens.JOIN]
            raise InputError(f"{source} holds another coordinator's join token; remove it, and a new one is made")
        if given and given != self._token:
            log.warning("%s was retired by a revocation; `peermix token --join` prints its successor", tokens.JOIN)
        self.token_key = TokenKey(self._token, self._fingerprint)
        if self._token_file:
            tokens.write(self._token_file, self._token)


def _kept_identity(path: Path) -> Identity:
    if not path.exists():
        write_private(path, b"".join(Identity.self_signed(new_key(), "peermix coordinator").pair))
    try:
        return Identity(key_from_pem(pem := path.read_bytes()), x509.load_pem_x509_certificate(pem))
    except ValueError, TypeError:
        raise InputError(f"{path} is damaged; restore it, or remove it and let every worker join anew") from None
