"""Keys and certificates. A party is its public key: its certificate bears a name that is made from that key."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from cryptography import x509
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat, PublicFormat
from cryptography.hazmat.primitives.serialization import load_pem_private_key as load_private_key
from cryptography.x509.oid import ExtendedKeyUsageOID

CURVE = ec.SECP256R1()
CLOCK_SKEW = timedelta(days=1)
FOREVER = timedelta(days=100 * 365)

PrivateKey = ec.EllipticCurvePrivateKey


@dataclass(frozen=True)
class Identity:
    key: PrivateKey
    certificate: x509.Certificate

    @classmethod
    def self_signed(cls, key: PrivateKey, subject: str) -> Identity:
        """An authority."""
        name, public = x509.Name.from_rfc4514_string(f"CN={subject}"), public_key_of(key)
        return cls(key, _sign(key, name, name, public, FOREVER, [x509.DNSName(server_name(public))], authority=True))

    def issue(self, public_key: str, life: timedelta) -> x509.Certificate:
        subject = x509.Name.from_rfc4514_string(f"CN={server_name(public_key)}")
        names = [x509.DNSName(server_name(public_key))]
        return _sign(self.key, self.certificate.subject, subject, public_key, life, names)

    @property
    def pair(self) -> tuple[bytes, bytes]:
        """As gRPC takes it."""
        return key_as_pem(self.key), as_pem(self.certificate)


def for_hosts(key: PrivateKey, hosts: Sequence[x509.GeneralName], life: timedelta) -> x509.Certificate:
    """For a web server. It vouches only for itself, so that trusting it is harmless."""
    name = x509.Name.from_rfc4514_string("CN=peermix dashboard")
    return _sign(key, name, name, public_key_of(key), life, hosts)


def new_key() -> PrivateKey:
    return ec.generate_private_key(CURVE)


def public_key_of(holder: PrivateKey | x509.Certificate | x509.CertificateSigningRequest) -> str:
    """In hexadecimal. Raises a `ValueError` for a key of another kind."""
    key = holder.public_key()
    if not isinstance(key, ec.EllipticCurvePublicKey) or key.curve.name != CURVE.name:
        raise ValueError(f"the key is not on {CURVE.name}")
    return key.public_bytes(Encoding.X962, PublicFormat.CompressedPoint).hex()


def parse_public_key(public_key: str) -> ec.EllipticCurvePublicKey:
    return ec.EllipticCurvePublicKey.from_encoded_point(CURVE, bytes.fromhex(public_key))


def fingerprint(public_key: str) -> str:
    return hashlib.sha256(public_key.encode()).hexdigest()[:32]


def server_name(public_key: str) -> str:
    return f"{fingerprint(public_key)}.peermix.invalid"


def issuer_of(certificate: x509.Certificate) -> str:
    """The fingerprint that it gives for its authority."""
    claim = certificate.extensions.get_extension_for_class(x509.AuthorityKeyIdentifier).value
    return (claim.key_identifier or b"").hex()


def has_issued(authority: x509.Certificate, certificate: x509.Certificate) -> bool:
    try:
        certificate.verify_directly_issued_by(authority)
    except ValueError, TypeError, InvalidSignature:
        return False
    return True


def signing_request(key: PrivateKey) -> bytes:
    request = x509.CertificateSigningRequestBuilder().subject_name(x509.Name([])).sign(key, hashes.SHA256())
    return request.public_bytes(Encoding.PEM)


def requested_key(request: bytes) -> str:
    """Raises a `ValueError` unless the request was signed with that key."""
    parsed = x509.load_pem_x509_csr(request)
    if not parsed.is_signature_valid:
        raise ValueError("its signature is wrong")
    return public_key_of(parsed)


def as_pem(*certificates: x509.Certificate) -> bytes:
    return b"".join(certificate.public_bytes(Encoding.PEM) for certificate in certificates)


def key_as_pem(key: PrivateKey) -> bytes:
    return key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())


def key_from_pem(pem: bytes) -> PrivateKey:
    if not isinstance(key := load_private_key(pem, password=None), PrivateKey):
        raise ValueError("the key is of another kind")
    return key


def _sign(
    signer: PrivateKey,
    issuer: x509.Name,
    subject: x509.Name,
    public_key: str,
    life: timedelta,
    names: Sequence[x509.GeneralName],
    authority: bool = False,
) -> x509.Certificate:
    now, purposes = datetime.now(UTC), ExtendedKeyUsageOID
    own, signers = (bytes.fromhex(fingerprint(each)) for each in (public_key, public_key_of(signer)))
    return (
        x509.CertificateBuilder()
        .issuer_name(issuer)
        .subject_name(subject)
        .public_key(parse_public_key(public_key))
        .serial_number(x509.random_serial_number())
        .not_valid_before(now - CLOCK_SKEW)
        .not_valid_after(now + life)
        .add_extension(x509.BasicConstraints(authority, 0 if authority else None), critical=True)
        .add_extension(x509.ExtendedKeyUsage([purposes.SERVER_AUTH, purposes.CLIENT_AUTH]), critical=False)
        .add_extension(x509.SubjectAlternativeName(names), critical=False)
        .add_extension(x509.SubjectKeyIdentifier(own), critical=False)
        .add_extension(x509.AuthorityKeyIdentifier(signers, None, None), critical=False)
        .sign(signer, hashes.SHA256())
    )
