"""The REST routes under /api."""

import asyncio
from collections.abc import Callable
from typing import Any

from fastapi import APIRouter, HTTPException, Request
from fastapi.responses import FileResponse, Response, StreamingResponse

from peermix.documents import LARGEST_SPEC, decode
from peermix.results.folder import EVENTS, METRICS
from peermix.results.recorder import Summary
from peermix.schedule import check_schedule
from peermix.spec import Spec, parse
from peermix_coordinator.coordinator import Coordinator
from peermix_dashboard.bodies import read_body
from peermix_dashboard.stream import follow


def api_routes(coordinator: Coordinator, closing: Callable[[], bool]) -> APIRouter:
    api = APIRouter(prefix="/api")

    def with_files(summary: Summary) -> Summary:
        return summary | {"files": coordinator.folder(summary["id"]).files()}

    def rows(id: str, file: str) -> Response:
        return Response(b"[%b]" % b",".join(coordinator.folder(id).lines(file)), media_type="application/json")

    def submit(body: bytes, is_json: bool) -> str:
        spec = parse(Spec, decode(body, "the request's body", is_json))
        if not spec.reads_graph_files:  # only workers read files
            check_schedule(spec)
        return coordinator.submit(spec)

    @api.post("/runs", status_code=201)
    async def start_run(request: Request) -> dict[str, str]:
        """Queue a run. The body is a spec, in JSON or YAML."""
        body = await read_body(request, LARGEST_SPEC)
        return {"id": await asyncio.to_thread(submit, body, "json" in request.headers.get("content-type", ""))}

    @api.get("/runs")
    def list_runs() -> list[Summary]:
        return [with_files(summary) for summary in coordinator.summaries()]

    @api.get("/runs/{id}")
    def read_run(id: str) -> Summary:
        return with_files(coordinator.summary(id))

    @api.get("/runs/{id}/metrics")
    def read_metrics(id: str) -> Response:
        return rows(id, METRICS)

    @api.get("/runs/{id}/events")
    def read_events(id: str) -> Response:
        return rows(id, EVENTS)

    @api.get("/runs/{id}/files/{name}")
    def read_file(id: str, name: str) -> Response:
        folder = coordinator.folder(id)
        if name not in folder.files():
            raise HTTPException(404, f"run {id} has no file {name}")
        if name in (METRICS, EVENTS):  # these may grow while they are sent
            return Response(b"".join(folder.lines(name)), media_type="application/jsonl")
        return FileResponse(folder.path / name, filename=name)

    @api.get("/runs/{id}/stream")
    def stream_run(id: str) -> Response:
        events = follow(coordinator.folder(id), lambda: read_run(id), closing)
        return StreamingResponse(events, media_type="text/event-stream")

    @api.post("/runs/{id}/stop")
    def stop_run(id: str, now: bool = False) -> Summary:
        """With `now`, skip the last evaluation and the models."""
        (coordinator.abort if now else coordinator.stop)(id)
        return read_run(id)

    @api.get("/workers")
    def list_workers() -> list[dict[str, Any]]:
        return [
            {"name": member.name, "alive": member.alive, "agents": post.agents if (post := member.post) else []}
            for member in coordinator.membership.members()
        ]

    return api
