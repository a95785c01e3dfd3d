"""Serves the web application from a thread of the coordinator's process."""

import errno
import socket
import threading
from pathlib import Path

import uvicorn

from peermix.errors import InputError
from peermix_coordinator.coordinator import Coordinator
from peermix_dashboard.access import Access
from peermix_dashboard.app import create_app
from peermix_dashboard.checker import Checker
from peermix_proto.addresses import EVERY_INTERFACE
from peermix_proto.channels import join_address

MOST_CONNECTIONS = 512
SHUTDOWN_SECONDS = 1  # for requests in flight


def bind(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        reason = "the port is in use" if error.errno == errno.EADDRINUSE else error.strerror
        raise InputError(f"cannot listen on {join_address(host, port)}: {reason}") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or a kept-alive request waits 40 ms for an ACK
    return listener


class Dashboard:
    def __init__(
        self, coordinator: Coordinator, access: Access, listener: socket.socket, https: tuple[Path, Path] | None = None
    ) -> None:
        """`https` is a certificate's file and its key's."""
        host, port = listener.getsockname()[:2]
        self.url = (
            f"{'https' if https else 'http'}://{join_address('127.0.0.1' if host in EVERY_INTERFACE else host, port)}"
        )
        self._checker = Checker()
        config = uvicorn.Config(
            create_app(coordinator, access, self._checker, closing=lambda: self._server.should_exit),
            lifespan="off",
            ws="none",
            log_config=None,
            log_level="warning",
            limit_concurrency=MOST_CONNECTIONS,
            timeout_graceful_shutdown=SHUTDOWN_SECONDS,
            ssl_certfile=https and https[0],
            ssl_keyfile=https and https[1],
            ssl_keyfile_password="none",  # or OpenSSL would ask the terminal for one
        )
        try:
            config.load()
        except OSError as error:
            files = " and ".join(map(str, https or ()))
            raise InputError(f"{files} must be a certificate and its unencrypted key, in PEM: {error}") from None
        self._server: uvicorn.Server = uvicorn.Server(config)
        self._thread = threading.Thread(target=self._server.run, args=([listener],), name="dashboard", daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._server.should_exit = True
        self._checker.close()
        self._thread.join(SHUTDOWN_SECONDS + 2)
