"""The REST routes under /api."""

import asyncio
from collections.abc import Callable
from functools import partial
from typing import Annotated, Any

from fastapi import APIRouter, HTTPException, Query, Request
from fastapi.responses import FileResponse, JSONResponse, Response, StreamingResponse

from peermix.amendment import Changes
from peermix.document_size import LARGEST_SPEC
from peermix.documents import decode
from peermix.errors import InputError
from peermix.results.folder import AGENT_METRICS, EVENTS, METRICS
from peermix.results.recorder import Summary
from peermix.results.thinning import LAST_POSSIBLE_ROUND, thinned
from peermix.schedule import check_schedule
from peermix.spec import Spec, parse
from peermix_coordinator.coordinator import Coordinator
from peermix_dashboard import offers, stream
from peermix_dashboard.bodies import read_body
from peermix_dashboard.checker import Checker
from peermix_dashboard.network import network_in
from peermix_dashboard.specs import current_spec

Points = Annotated[int | None, Query(ge=8, le=10_000, description="Thin the metrics to at most this many rows.")]


def _taking(example: dict[str, Any]) -> dict[str, Any]:
    """Describes a body that the route reads by itself."""
    return {"requestBody": {"required": True, "content": {"application/json": {"example": example}}}}


TAKES_A_SPEC = _taking({"agents": 8, "rounds": 1000, "task": "quadratic"})


def api_routes(coordinator: Coordinator, checker: Checker, closing: Callable[[], bool]) -> APIRouter:
    api = APIRouter(prefix="/api")

    def with_files(summary: Summary) -> Summary:
        return summary | {"files": coordinator.folder(summary["id"]).files()}

    def evaluate_every(id: str) -> int:
        return current_spec(coordinator, id).evaluate_every or 1

    def agent_tail(id: str) -> stream.AgentTail:
        return stream.AgentTail(coordinator.folder(id), partial(coordinator.newest_agent_line, id))

    def check(body: bytes, is_json: bool, quick: bool) -> dict[str, Any]:
        spec = parse(Spec, decode(body, "the request's body", is_json))
        return {"findings": [], "omitted": "only the keys were checked"} if quick else checker.check(spec)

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

    @api.post("/runs", status_code=201, openapi_extra=TAKES_A_SPEC)
    async def start_run(request: Request) -> dict[str, str]:
        """Queue a run. The body is a spec, in JSON or YAML."""
        body = await read_body(request, LARGEST_SPEC)
        return {"id": await asyncio.to_thread(submit, body, _is_json(request))}

    @api.get("/runs")
    def list_runs() -> list[Summary]:
        """Every run's summary, newest first."""
        return [with_files(summary) for summary in coordinator.summaries()]

    @api.get("/runs/{id}")
    def read_run(id: str) -> Summary:
        """A run's status, its last metrics and its `files`."""
        return with_files(coordinator.summary(id))

    @api.get("/runs/{id}/metrics")
    def read_metrics(
        id: str,
        points: Points = None,
        first: Annotated[int, Query(ge=0, le=LAST_POSSIBLE_ROUND, description="From this round.")] = 0,
        last: Annotated[int | None, Query(ge=0, le=LAST_POSSIBLE_ROUND, description="Up to this round.")] = None,
    ) -> Response:
        """The rows of `metrics.jsonl`."""
        path, last = coordinator.folder(id).path / METRICS, LAST_POSSIBLE_ROUND if last is None else last
        return _listed(thinned(path, points or LAST_POSSIBLE_ROUND, partial(evaluate_every, id), first, last))

    @api.get("/runs/{id}/events")
    def read_events(id: str) -> Response:
        """The rows of `events.jsonl`."""
        return _listed(coordinator.folder(id).lines(EVENTS))

    @api.get("/runs/{id}/agents")
    def read_agents(id: str) -> Response:
        """Each agent's own numbers: the rows of `agents.jsonl`, and the newest round's."""
        return _listed(agent_tail(id).news())

    @api.get("/runs/{id}/spec")
    def read_spec(id: str) -> dict[str, Any]:
        """The spec, with its defaults and its amendments."""
        return current_spec(coordinator, id).as_document()

    @api.get("/runs/{id}/graph")
    def read_graph(
        id: str, round: Annotated[int | None, Query(ge=0, le=10**12, description="By default, the newest.")] = None
    ) -> Response:
        """The edges in a round, the corrupt and the slow agents, and a place to draw each agent."""
        round = coordinator.summary(id).get("round", 0) if round is None else round
        return JSONResponse(network_in(current_spec(coordinator, id), round))

    @api.get("/runs/{id}/files/{name}")
    def read_file(id: str, name: str) -> Response:
        """One of the result files that the summary lists."""
        folder = coordinator.folder(id)
        if name not in folder.files():
            raise HTTPException(404, f"run {id} has no file {name}")
        if name in (METRICS, EVENTS, AGENT_METRICS):  # these may grow while they are sent
            return Response(b"".join(folder.lines(name)), media_type="application/jsonl")
        return FileResponse(folder.path / name, filename=name)

    @api.get("/runs/{id}/stream")
    def stream_run(
        id: str, points: Points = None, agents: Annotated[bool, Query(description="Add `agents` events.")] = False
    ) -> Response:
        """Server-sent `metrics`, `event` and `summary` events, from the run's start to its end."""
        folder = coordinator.folder(id)
        tails: list[stream.Tail] = [
            stream.ThinnedTail(b"metrics", folder, METRICS, points, partial(evaluate_every, id))
            if points
            else stream.WholeTail(b"metrics", folder, METRICS),
            stream.WholeTail(b"event", folder, EVENTS),
            *([agent_tail(id)] if agents else []),
        ]
        pause = stream.THINNED_POLL_SECONDS if points else stream.POLL_SECONDS
        events = stream.follow(tails, lambda: read_run(id), closing, pause)
        return StreamingResponse(events, media_type="text/event-stream")

    @api.post("/runs/{id}/stop")
    def stop_run(id: str, now: bool = False) -> Summary:
        """Withdraw a queued run, or stop a running one. With `now`, skip the last evaluation and the models."""
        (coordinator.abort if now else coordinator.stop)(id)
        return read_run(id)

    @api.post("/runs/{id}/resume")
    def resume_run(id: str) -> Summary:
        """Queue a stopped or failed run, to go on from its last complete checkpoint."""
        coordinator.resume(id)
        return read_run(id)

    @api.patch("/runs/{id}", openapi_extra=_taking({"aggregator": "median"}))
    async def amend_run(id: str, request: Request) -> dict[str, int]:
        """Give a live run a new `topology`, `adversary` or `aggregator`. Answers with the round from which it holds."""
        return {"round": await asyncio.to_thread(amend, id, await read_body(request, LARGEST_SPEC), _is_json(request))}

    @api.post("/check", openapi_extra=TAKES_A_SPEC)
    async def check_spec(
        request: Request, quick: Annotated[bool, Query(description="Check only the keys and their values.")] = False
    ) -> dict[str, Any]:
        """What `peermix check` finds, as far as that needs no file. `omitted` says why anything is left out."""
        return await asyncio.to_thread(check, await read_body(request, LARGEST_SPEC), _is_json(request), quick)

    @api.get("/presets")
    def list_presets() -> list[dict[str, str]]:
        """Specs to start from, in YAML."""
        return offers.presets()

    @api.get("/kinds")
    def list_kinds() -> dict[str, Any]:
        """The topologies, attacks and aggregators that a live run can switch to, with their keys."""
        return offers.switchable_kinds()

    @api.get("/workers")
    def list_workers() -> list[dict[str, Any]]:
        """Each worker's `name` and `address`, whether it is `alive` or only `dials_out`, and the `agents` it hosts."""
        undialled = {key for other in coordinator.membership.alive() for key in other.cannot_dial}
        return [
            {"name": each.name, "address": each.address, "alive": each.alive, "agents": coordinator.agents_on(each)}
            | {"dials_out": each.key in undialled}
            for each in coordinator.membership.members()
        ]

    return api


def _listed(lines: list[bytes]) -> Response:
    return Response(b"[%b]" % b",".join(lines), media_type="application/json")


def _is_json(request: Request) -> bool:
    return "json" in request.headers.get("content-type", "")
