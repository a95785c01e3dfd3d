"""What every request passes first, so that a refusal comes before any body is read."""

import logging
from collections.abc import Callable

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from peermix_dashboard.access import Access
from peermix_dashboard.rates import MOST_ANONYMOUS, MOST_SIGNED_IN, WINDOW_SECONDS, Rates

log = logging.getLogger(__name__)

SAFETY_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-cache",
}
OPEN_TO_ALL = ("/metrics", "/sign-in")  # the page's files and /healthz have no rate, or a stranger could block them


class Guard:
    def __init__(self, app: ASGIApp, access: Access, on_answer: Callable[[int], None]) -> None:
        self._app, self._access, self._on_answer, self._rates = app, access, on_answer, Rates()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_safely(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(SAFETY_HEADERS)
                self._on_answer(message["status"])
            await send(message)

        await (self._refusal(Request(scope)) or self._app)(scope, receive, send_safely)

    def _refusal(self, request: Request) -> Response | None:
        """Whoever lacks the token is counted apart, by address. That also bounds what refusals add to the log."""
        path = request.scope["path"]
        refusal = self._access.refusal(path, request.headers)
        if not refusal and not (path.startswith("/api") or path in OPEN_TO_ALL):
            return None
        if not refusal and self._access.is_signed_in(request.headers):
            count, most, who = self._rates.count("signed in"), MOST_SIGNED_IN, "with"
        else:
            count, most, who = self._rates.count((_address(request), refusal or path)), MOST_ANONYMOUS, "without"
        if count > most:
            refusal = 429, f"at most {most:,} requests {who} the API token are taken in {WINDOW_SECONDS} s"
        if not refusal:
            return None
        status, reason = refusal
        if count <= most + 1:
            log_refusal(request, reason)
        advice = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": str(self._rates.seconds_left)}}
        return JSONResponse({"detail": reason}, status, advice.get(status))


def log_refusal(request: Request, reason: str) -> None:
    """The caller's own text comes last."""
    asked = f"{request.method} {request.scope['path']}"
    log.warning("refused a request from %s: %s (%s)", _address(request), reason, asked)


def _address(request: Request) -> str:
    return request.client.host if request.client else "nowhere"
