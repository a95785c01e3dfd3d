"""The web application: the API, the page, and signing in."""

from collections.abc import Callable
from pathlib import Path

from fastapi import FastAPI, HTTPException, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, JSONResponse, PlainTextResponse, Response
from fastapi.staticfiles import StaticFiles
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

import peermix
from peermix.documents import decode
from peermix.errors import InputError
from peermix_coordinator.changes import NotNow
from peermix_coordinator.coordinator import Coordinator, QueueFull, UnknownRun
from peermix_dashboard.access import Access
from peermix_dashboard.api import api_routes
from peermix_dashboard.bodies import read_body
from peermix_dashboard.checker import Checker
from peermix_dashboard.guard import Guard, log_refusal
from peermix_dashboard.identities import identity_routes
from peermix_dashboard.monitoring import Monitor

STATIC = Path(__file__).parent / "static"
STATUS_OF = {InputError: 422, UnknownRun: 404, NotNow: 409, QueueFull: 429}
LONGEST_DETAIL = 10_000  # characters, since an error may quote the spec


def create_app(coordinator: Coordinator, access: Access, checker: Checker, closing: Callable[[], bool]) -> FastAPI:
    # FastAPI's own documentation pages load scripts from the internet.
    app = FastAPI(title="peermix", version=peermix.__version__, docs_url=None, redoc_url=None)
    monitor = Monitor(coordinator)
    app.add_middleware(Guard, access=access, on_answer=monitor.count_answer)
    app.include_router(api_routes(coordinator, checker, closing))
    app.include_router(identity_routes(coordinator.membership))
    app.mount("/static", StaticFiles(directory=STATIC))

    def explain(request: Request, error: Exception) -> Response:
        status = next(status for kind, status in STATUS_OF.items() if isinstance(error, kind))
        return JSONResponse({"detail": str(error)[:LONGEST_DETAIL].encode(errors="replace").decode()}, status)

    for kind in STATUS_OF:
        app.add_exception_handler(kind, explain)

    @app.exception_handler(RequestValidationError)
    def explain_parameter(request: Request, invalid: RequestValidationError) -> Response:
        problems = (f"{error['loc'][-1]}: {error['msg'].removeprefix('Input ')}" for error in invalid.errors())
        return JSONResponse({"detail": "\n".join(problems)}, 422)

    @app.get("/docs", include_in_schema=False)
    def api_docs() -> Response:
        return FileResponse(STATIC / "docs.html")

    @app.get("/", include_in_schema=False)
    def page() -> Response:
        return FileResponse(STATIC / "index.html")

    @app.get("/healthz")
    def health() -> dict[str, str]:
        """Answers while the coordinator is up."""
        return {"status": "ok"}

    @app.get("/metrics", response_class=PlainTextResponse)
    def metrics(request: Request) -> Response:
        """For Prometheus: counts for anyone, and with the API token also names and the run's own metrics."""
        return Response(monitor.exposition(access.is_signed_in(request.headers)), media_type=CONTENT_TYPE_PLAIN_0_0_4)

    @app.post("/sign-in")
    async def sign_in(request: Request) -> dict[str, str]:
        """Trade the single-use code of the sign-in link for the API token."""
        body = decode(await read_body(request, limit=1024), "the request's body", is_json=True)
        if token := access.redeem(str(body.get("code"))):
            return {"token": token}
        log_refusal(request, reason := "this sign-in link is wrong or has been used")
        raise HTTPException(401, reason)

    return app
