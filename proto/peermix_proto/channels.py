"""Every gRPC option, with its reason. gRPC ignores a misspelt option, so they are set nowhere else."""

import hmac
from concurrent.futures import ThreadPoolExecutor

import grpc

from peermix.errors import InputError

MOST_WORKERS = 256
PING_MS = 2_000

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


def dial(address: str, bulk: bool = False) -> grpc.Channel:
    return grpc.insecure_channel(address, options=_options(_CLIENT, bulk))


def listen(address: str, bulk: bool = False) -> tuple[grpc.Server, int]:
    """A server that is bound but not started, and its port. Each stream holds a thread, and more calls are refused."""
    streams = 4 * MOST_WORKERS  # old and new links overlap, and a worker may host several blocks
    options = _options(_SERVER, bulk)
    server = grpc.server(ThreadPoolExecutor(streams, "grpc"), options=options, maximum_concurrent_rpcs=streams)
    try:
        return server, server.add_insecure_port(address)
    except RuntimeError:
        raise InputError(f"cannot listen on {address}: the port is in use, or the host is not this machine") from None


def _options(own: dict[str, int], bulk: bool) -> list[tuple[str, int]]:
    return list((_BOTH_ENDS | own | (_BULK if bulk else _HEARTBEAT)).items())


def join_address(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def metadata_of(context: grpc.ServicerContext) -> dict[str, str]:
    pairs = context.invocation_metadata()
    return {key: value if isinstance(value, str) else value.decode(errors="replace") for key, value in pairs}


def same_secret(offered: str, expected: str) -> bool:
    return hmac.compare_digest(offered.encode(errors="replace"), expected.encode())
