"""Who may use the service. Any web page that a user opens can reach loopback, so being local is not enough."""

import ipaddress
import logging
import socket
from collections.abc import Iterable
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from peermix_coordinator.tokens import new_secret
from peermix_proto.channels import same_secret

log = logging.getLogger(__name__)

SAFETY_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-cache",
}


class Access:
    """The API token, a code that buys it once, and the names that this service answers to."""

    def __init__(self, token: str, hosts: Iterable[str] = ()) -> None:
        self._token = token
        self._hosts = {"localhost", socket.gethostname().lower(), *(host.lower() for host in hosts)}
        self.code: str | None = new_secret()

    def redeem(self, code: str) -> str | None:
        if self.code is None or not same_secret(code, self.code):
            return None
        self.code = None
        return self._token

    def refusal(self, path: str, headers: Headers) -> tuple[int, str] | None:
        host, origin = headers.get("host", ""), headers.get("origin")
        if not self._answers_to(host):
            return 403, "this service does not answer to that host name; start it with --allow-host NAME"
        if origin is not None and origin.partition("://")[2] != host:
            return 403, "requests from other sites' pages are refused"
        scheme, _, token = headers.get("authorization", "").partition(" ")
        if path.startswith("/api") and not (scheme.lower() == "bearer" and same_secret(token.strip(), self._token)):
            return 401, "missing or wrong API token; `peermix token` prints it"
        return None

    def _answers_to(self, host: str) -> bool:
        """Any numeric address is safe, since DNS rebinding needs a name."""
        try:
            name = urlsplit(f"//{host}").hostname or ""
            return name in self._hosts or ipaddress.ip_address(name) is not None
        except ValueError:
            return False


class Guard:
    """Middleware, so that a refusal comes before any body is read."""

    def __init__(self, app: ASGIApp, access: Access) -> None:
        self._app, self._access = app, access

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_safely(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(SAFETY_HEADERS)
            await send(message)

        app = self._app
        if refusal := self._access.refusal(scope["path"], Headers(scope=scope)):
            status, reason = refusal
            log.info("refused %s %r: %s", scope["method"], scope["path"], reason)
            app = JSONResponse({"detail": reason}, status, {"WWW-Authenticate": "Bearer"} if status == 401 else None)
        await app(scope, receive, send_safely)
