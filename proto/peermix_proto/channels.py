"""Every gRPC option, with its reason. gRPC ignores a misspelt option, so they are set nowhere else."""

import hmac
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import grpc
from cryptography import x509

from peermix.errors import InputError
from peermix_proto.addresses import is_unix
from peermix_proto.certificates import Identity, as_pem, has_issued, public_key_of, server_name

MOST_WORKERS = 256
PING_MS = 2_000
HANDOVER_SECONDS = 0.1

_BOTH_ENDS = {
    # Tensors travel in chunks of 1 MiB. Only a spec with a long edge list needs more than the default 4 MiB.
    "grpc.max_receive_message_length": 32 * 2**20,
    # Pings are answered outside Python, so they find a frozen or vanished peer but never a merely busy one.
    "grpc.keepalive_time_ms": PING_MS,
    "grpc.http2.max_pings_without_data": 0,
}
# A ping queues behind the data in flight. Between workers that can be many megabytes, and so it is given long.
_BULK = dict.fromkeys(("grpc.keepalive_timeout_ms", "grpc.http2.ping_timeout_ms"), 120_000)
# The coordinator's streams are the heartbeat. Without probing for a wider window, one chunk at most is in flight.
_HEARTBEAT = dict.fromkeys(_BULK, 10_000) | {"grpc.http2.bdp_probe": 0}
_SERVER = {
    # Otherwise a server closes a quiet stream for too many pings.
    "grpc.http2.min_ping_interval_without_data_ms": PING_MS // 2,
    "grpc.keepalive_permit_without_calls": 1,
    # Otherwise two servers would share a port in silence.
    "grpc.so_reuseport": 0,
}
_CLIENT = {
    "grpc.enable_http_proxy": 0,
    "grpc.initial_reconnect_backoff_ms": 100,
    "grpc.max_reconnect_backoff_ms": 2_000,
    # A retried call would keep every sent chunk for replay.
    "grpc.enable_retries": 0,
    # Otherwise a new channel inherits an old one's backoff.
    "grpc.use_local_subchannel_pool": 1,
}


@dataclass(frozen=True)
class Caller:
    identity: Identity
    authority: x509.Certificate
    expected_key: str  # the host's; so addresses need no names, and certificates no addresses


@dataclass(frozen=True)
class Host:
    identity: Identity
    trusted: Sequence[x509.Certificate]

    def configuration(self) -> grpc.ServerCertificateConfiguration:
        return grpc.ssl_server_certificate_configuration([self.identity.pair], as_pem(*self.trusted))


def dial(address: str, caller: Caller | None, bulk: bool = False) -> grpc.Channel:
    options = _options(_CLIENT, bulk)
    if caller is None:
        return grpc.insecure_channel(_private(address), options)
    credentials = grpc.ssl_channel_credentials(as_pem(caller.authority), *caller.identity.pair)
    name = ("grpc.ssl_target_name_override", server_name(caller.expected_key))
    # Another worker chose the address, and must not choose a scheme such as `unix:` with it.
    return grpc.secure_channel(f"dns:///{address}", credentials, [*options, name])


def listen(address: str, host: Callable[[], Host] | None, bulk: bool = False) -> tuple[grpc.Server, int]:
    """A server that is bound but not started, and its port. Each stream holds a thread, and more calls are refused.

    `host` is asked at each handshake, so that a new certificate or token holds at once.
    """
    streams = 4 * MOST_WORKERS  # old and new links overlap, and a worker may host several blocks
    options = _options(_SERVER, bulk)
    server = grpc.server(ThreadPoolExecutor(streams, "grpc"), options=options, maximum_concurrent_rpcs=streams)
    try:
        if host is None:
            return server, server.add_insecure_port(_private(address))
        return server, server.add_secure_port(address, _credentials_of(host))
    except RuntimeError:
        raise InputError(f"cannot listen on {address}: the port is in use, or the host is not this machine") from None


def key_of_caller(context: grpc.ServicerContext, authority: x509.Certificate) -> str | None:
    """`None` unless its certificate is from this authority. A server trusts several, for different calls."""
    shown: Any = context.auth_context()  # its stubs have the values' type wrong
    for pem in shown.get("x509_pem_cert", ()):
        if has_issued(authority, certificate := x509.load_pem_x509_certificate(pem)):
            return public_key_of(certificate)
    return None


def _credentials_of(host: Callable[[], Host]) -> grpc.ServerCredentials:
    """gRPC frees the old configuration even if another handshake is just taking it up, and then crashes.

    So it gets a new one only after a change, and a moment late. It starts no other handshake while it waits.
    """
    shown = host()

    def if_changed() -> Any:  # its stubs do not know that `None` keeps the old one
        nonlocal shown
        if (now := host()) == shown:
            return None
        time.sleep(HANDOVER_SECONDS)
        shown = now
        return now.configuration()

    return grpc.dynamic_ssl_server_credentials(shown.configuration(), if_changed, require_client_authentication=True)


def _private(address: str) -> str:
    if not is_unix(address):
        raise InputError(f"{address}: only Unix sockets go without TLS, and they cannot be mixed with TCP")
    return address


def _options(own: dict[str, int], bulk: bool) -> list[tuple[str, int]]:
    return list((_BOTH_ENDS | own | (_BULK if bulk else _HEARTBEAT)).items())


def join_address(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def metadata_of(context: grpc.ServicerContext) -> dict[str, str]:
    pairs = context.invocation_metadata()
    return {key: value if isinstance(value, str) else value.decode(errors="replace") for key, value in pairs}


def same_secret(offered: str, expected: str) -> bool:
    return hmac.compare_digest(offered.encode(errors="replace"), expected.encode())
