"""Where a worker listens, and what it tells the others."""

import socket
from urllib.parse import urlsplit

from peermix.errors import InputError

EVERY_INTERFACE = ("0.0.0.0", "::")


def is_unix(address: str) -> bool:
    return address.startswith("unix:")


def split(address: str, option: str = "the address") -> tuple[str, int]:
    try:
        parts = urlsplit(f"//{address}")
        if parts.hostname and parts.port is not None and not parts.path:
            return parts.hostname, parts.port
    except ValueError:
        pass
    raise InputError(f"{option} {address}: expected HOST:PORT, such as 127.0.0.1:7070")


def host_facing(coordinator: str) -> str:
    """This machine's address on the route to the coordinator. Replicas share a name, so a name would not do.

    Connecting a datagram socket picks the route and sends nothing. Raises `OSError` while there is none.
    """
    routes = socket.getaddrinfo(*split(coordinator, "--coordinator"), type=socket.SOCK_DGRAM)
    family, kind, _, _, target = min(routes, key=lambda route: route[0] != socket.AF_INET)
    with socket.socket(family, kind) as probe:
        probe.connect(target)
        return str(probe.getsockname()[0])
