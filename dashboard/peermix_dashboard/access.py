"""Who may use the service. Any web page that a user opens can reach loopback, so being local is not enough."""

import ipaddress
import socket
from collections.abc import Iterable
from urllib.parse import urlsplit

from starlette.datastructures import Headers

from peermix import logs
from peermix_coordinator.tokens import new_secret
from peermix_proto.channels import same_secret


class Access:
    """The API token, a code that buys it once, and the names that this service answers to."""

    def __init__(self, token: str, hosts: Iterable[str] = ()) -> None:
        self._token = logs.conceal(token)
        self._hosts = {"localhost", socket.gethostname().lower(), *(host.lower() for host in hosts)}
        self.code: str | None = new_secret()

    def redeem(self, code: str) -> str | None:
        if self.code is None or not same_secret(code, self.code):
            return None
        self.code = None
        return self._token

    def is_signed_in(self, headers: Headers) -> bool:
        scheme, _, token = headers.get("authorization", "").partition(" ")
        return scheme.lower() == "bearer" and same_secret(token.strip(), self._token)

    def refusal(self, path: str, headers: Headers) -> tuple[int, str] | None:
        host, origin = headers.get("host", ""), headers.get("origin")
        if not self._answers_to(host):
            return 403, "this service does not answer to that host name; start it with --allow-host NAME"
        if origin is not None and origin.partition("://")[2] != host:
            return 403, "requests from other sites' pages are refused"
        needs_token = path.startswith("/api") or (path == "/metrics" and "authorization" in headers)
        if needs_token and not self.is_signed_in(headers):
            return 401, "missing or wrong API token; `peermix token` prints it"
        return None

    def _answers_to(self, host: str) -> bool:
        """Any numeric address is safe, since DNS rebinding needs a name."""
        try:
            name = urlsplit(f"//{host}").hostname or ""
            return name in self._hosts or ipaddress.ip_address(name) is not None
        except ValueError:
            return False
