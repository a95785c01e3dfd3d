"""The dashboard's certificate, for those who bring none."""

import ipaddress
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from pathlib import Path

from cryptography import x509

from peermix.errors import InputError
from peermix_proto.certificates import as_pem, for_hosts, key_as_pem, new_key
from peermix_proto.private_files import write_private

CERTIFICATE, KEY = "dashboard-certificate.pem", "dashboard-key.pem"
LIFE = timedelta(days=820)  # Apple's systems trust no longer one


def self_signed(state: Path, hosts: Iterable[str]) -> tuple[Path, Path]:
    """The certificate's file and the key's. They are kept while they cover the hosts and half their life is left."""
    certificate, key, names = state / CERTIFICATE, state / KEY, {_named(host) for host in hosts}
    if not (key.exists() and _will_do(certificate, names)):
        certificate.unlink(missing_ok=True)
        write_private(key, key_as_pem(made := new_key()))
        write_private(certificate, as_pem(for_hosts(made, sorted(names, key=str), LIFE)))
    return certificate, key


def _will_do(path: Path, names: set[x509.GeneralName]) -> bool:
    try:
        kept = x509.load_pem_x509_certificate(path.read_bytes())
    except OSError, ValueError:
        return False
    covered = kept.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
    return names.issubset(covered) and kept.not_valid_after_utc > datetime.now(UTC) + LIFE / 2


def _named(host: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(host))
    except ValueError:
        try:
            return x509.DNSName(host.lower().encode("idna").decode())
        except ValueError:
            raise InputError(f"{host} is no host name") from None
