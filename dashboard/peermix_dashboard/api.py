"""The REST routes under /api."""

import asyncio
from collections.abc import Callable
from typing import Any

from fastapi import APIRouter, HTTPException, Request
from fastapi.responses import FileResponse, Response, StreamingResponse

from peermix.amendment import Changes
from peermix.documents import LARGEST_SPEC, decode
from peermix.errors import InputError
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

    def amend(id: str, body: bytes, is_json: bool) -> int:
        changes = parse(Changes, decode(body, "the request's body", is_json))
        if changes.topology and changes.topology.reads_files:
            raise InputError("topology: a file could be wrong, and would then end the run; send its `edges`")
        return coordinator.amend(id, changes)

    @api.post("/runs", status_code=201)
    async def start_run(request: Request) -> dict[str, str]:
        """Queue a run. The body is a spec, in JSON or YAML."""
        body = await read_body(request, LARGEST_SPEC)
        return {"id": await asyncio.to_thread(submit, body, _is_json(request))}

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

    @api.post("/runs/{id}/resume")
    def resume_run(id: str) -> Summary:
        """Queue a stopped or failed run, to go on from its last complete checkpoint."""
        coordinator.resume(id)
        return read_run(id)

    @api.patch("/runs/{id}")
    async def amend_run(id: str, request: Request) -> dict[str, int]:
        """Give a live run a new `topology`, `adversary` or `aggregator`. Answers with the round from which it holds."""
        return {"round": await asyncio.to_thread(amend, id, await read_body(request, LARGEST_SPEC), _is_json(request))}

    @api.get("/workers")
    def list_workers() -> list[dict[str, Any]]:
        return [
            {"name": member.name, "alive": member.alive, "agents": coordinator.agents_on(member)}
            for member in coordinator.membership.members()
        ]

    return api


def _is_json(request: Request) -> bool:
    return "json" in request.headers.get("content-type", "")
