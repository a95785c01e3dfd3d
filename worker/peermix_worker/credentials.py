"""A worker's key and certificate, and how it comes by them."""

import hmac
import logging
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

import grpc
from cryptography import x509

from peermix.errors import InputError
from peermix_proto import certificates, peermix_pb2_grpc
from peermix_proto.certificates import Identity, PrivateKey, as_pem, fingerprint, has_issued, public_key_of
from peermix_proto.channels import Caller, Host, dial
from peermix_proto.joining import certificate_at, pin_of, token_key
from peermix_proto.peermix_pb2 import Application
from peermix_proto.private_files import write_private

log = logging.getLogger(__name__)

KEY, CERTIFICATES = "key.pem", "certificates.pem"
ANSWER_SECONDS = 20
MOST_REJECTIONS = 3  # a rejected handshake looks like a broken connection, so one proves nothing
WRONG_TOKEN = "wrong join token; on the coordinator's machine, `peermix token --join` prints the current one"


class Credentials:
    def __init__(self, join_token: Callable[[], str], folder: Path | None, lasting: bool) -> None:
        """Without a `folder`, they end with the process. `join_token` is asked each time: its file may change."""
        self._join_token, self._folder, self._lasting = join_token, folder, lasting
        self._certificates: list[x509.Certificate] = []  # its own, and the authority's
        self._rejections, self.recognized = 0, True
        try:
            self.key = self._load(folder) if folder else certificates.new_key()
        except OSError as error:
            raise InputError(f"{error.filename}: {error.strerror}") from None
        except ValueError, TypeError:
            raise InputError(f"{folder} is damaged; remove it, and join as a new worker") from None

    def as_caller(self, of: str | None = None) -> Caller:
        """Of the worker with that key, or else of the coordinator."""
        own, authority = self._certificates
        return Caller(Identity(self.key, own), authority, of or public_key_of(authority))

    def as_host(self) -> Host:
        own, authority = self._certificates
        trusted = [authority]
        with suppress(OSError, InputError):  # the token serves `peermix health`, and opens nothing else here
            trusted.append(token_key(self._join_token(), _fingerprint(authority)).root)
        return Host(Identity(self.key, own), trusted)

    @property
    def authority(self) -> x509.Certificate:
        return self._certificates[1]

    def renew(self, certificate: bytes) -> None:
        self._keep(x509.load_pem_x509_certificate(certificate), self.authority)

    def ensure(self, coordinator: str, name: str) -> None:
        """Enrols, unless the certificate will do. Raises an `InputError` if there is no point in trying again."""
        rejections, self._rejections = self._rejections, 0
        shown = certificate_at(coordinator, ANSWER_SECONDS)
        if not _is_authority(shown):
            raise ConnectionError("what answers there is no coordinator")
        if self._certificates and self.authority == shown:
            if self.recognized and self._certificates[0].not_valid_after_utc > datetime.now(UTC):
                return
        elif self._certificates and pin_of(self._join_token()) != _fingerprint(shown):
            fix = f"remove {self._folder}" if self._folder else "start this worker again"
            raise InputError(f"{coordinator} is not the coordinator that this worker joined; if that is meant, {fix}")
        try:
            self._enrol(coordinator, shown, name)
        except grpc.RpcError as error:
            self._rejections = rejections + 1 if error.code() == grpc.StatusCode.UNAVAILABLE else 0
            if self._rejections == MOST_REJECTIONS:
                advice = f"{WRONG_TOKEN}. If it is right, check this machine's date"
                raise InputError(f"the coordinator refused this worker: {advice}") from None
            raise

    def _enrol(self, coordinator: str, authority: x509.Certificate, name: str) -> None:
        if pin_of(token := self._join_token()) not in (None, _fingerprint(authority)):
            raise InputError(f"{coordinator} is not the coordinator that made this token: {WRONG_TOKEN}")
        secret = token_key(token, _fingerprint(authority))
        application = Application(name=name, request=certificates.signing_request(self.key), lasting=self._lasting)
        with dial(coordinator, Caller(secret.ticket(), authority, public_key_of(authority))) as channel:
            admission = peermix_pb2_grpc.CoordinatorStub(channel).Enrol(application, timeout=ANSWER_SECONDS)
        if not hmac.compare_digest(admission.proof, secret.proof(admission.certificate)):
            raise InputError(f"{coordinator} does not know the join token, and may be an impostor")
        self._keep(x509.load_pem_x509_certificate(admission.certificate), authority)
        self.recognized = True

    def _load(self, folder: Path) -> PrivateKey:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not (folder / KEY).exists():
            write_private(folder / KEY, certificates.key_as_pem(certificates.new_key()))
        elif (folder / CERTIFICATES).exists():
            own, authority = x509.load_pem_x509_certificates((folder / CERTIFICATES).read_bytes())
            self._certificates = [own, authority]
        return certificates.key_from_pem((folder / KEY).read_bytes())

    def _keep(self, own: x509.Certificate, authority: x509.Certificate) -> None:
        self._certificates = [own, authority]
        try:
            if self._folder:
                write_private(self._folder / CERTIFICATES, as_pem(own, authority))
        except OSError as error:
            log.warning("could not keep its certificate in %s: %s", self._folder, error.strerror)


def _fingerprint(authority: x509.Certificate) -> str:
    return fingerprint(public_key_of(authority))


def _is_authority(certificate: x509.Certificate) -> bool:
    with suppress(ValueError):
        return has_issued(certificate, certificate) and bool(public_key_of(certificate))
    return False
