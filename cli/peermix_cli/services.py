"""The two long-running commands."""

import logging
import os
import secrets
import signal
import socket
import time
from contextlib import closing, suppress
from pathlib import Path
from urllib.parse import quote, urlsplit

from platformdirs import user_state_path

from peermix.errors import InputError
from peermix_cli import process
from peermix_coordinator import tokens

log = logging.getLogger(__name__)


def serve_coordinator(
    state: Path,
    host: str,
    port: int,
    grpc_port: int,
    more_hosts: list[str],
    public_url: str | None,
    join_token_file: Path | None,
) -> None:
    from peermix_coordinator.coordinator import Coordinator
    from peermix_dashboard.access import Access
    from peermix_dashboard.server import Dashboard, bind
    from peermix_proto.channels import join_address

    process.log_from(logging.INFO)
    listener = bind(host, port)
    try:
        state.mkdir(mode=0o700, parents=True, exist_ok=True)
        api_token, join_token = tokens.ensure(tokens.API, state), tokens.ensure(tokens.JOIN, state)
        if join_token_file:
            tokens.write(join_token_file, join_token)
    except OSError as error:
        raise InputError(f"{error.filename}: {error.strerror}") from None
    access = Access(api_token, [host, *more_hosts, urlsplit(public_url or "").hostname or host])
    link = f"/#code={access.code}"
    with (
        process.counting_interrupts() as interrupts,
        closing(Coordinator(state, join_address(host, grpc_port), join_token)) as coordinator,
        closing(Dashboard(coordinator, access, listener)) as dashboard,
    ):
        log.info("workers join at %s", join_address(host, coordinator.port))
        log.info("sign in, once, at %s%s", (public_url or dashboard.url).rstrip("/"), link)
        while not interrupts.count:
            time.sleep(0.1)


def serve_worker(
    coordinator: str,
    name: str | None,
    state: Path | None,
    data_root: Path,
    data: Path | None,
    allowed: list[str],
    listen: str | None,
    advertise: str | None,
    join_token_file: Path | None,
    checkpoints: Path | None,
) -> None:
    if not tokens.from_environment(tokens.JOIN) and not join_token_file:
        raise InputError(f"set {tokens.JOIN} to what `peermix token --join` prints, or give --join-token-file")
    if not data_root.is_dir():
        raise InputError(f"--data-root {data_root}: no such folder")

    def join_token() -> str:
        return tokens.from_environment(tokens.JOIN) or Path(join_token_file or "").read_text("utf-8-sig").strip()

    def checkpoints_of(run: str) -> Path:
        return checkpoints or (state or user_state_path("peermix")) / "checkpoints" / quote(run, safe="").replace(
            ".", "_"
        )

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        from peermix_worker.site import Site
        from peermix_worker.worker import Worker, WorkerSettings

        process.log_from(logging.INFO)
        name, site = name or _own_name(state), Site(data, allowed, (state or user_state_path("peermix")) / "models")
        Worker(
            WorkerSettings(coordinator, name, join_token, data_root, checkpoints_of, site, listen, advertise)
        ).serve()
    # A job may be deep in native code, which crashes if the interpreter shuts down around it.
    os._exit(0)


def _own_name(state: Path | None) -> str:
    name = f"{socket.gethostname()}-{secrets.token_hex(2)}"
    if state is None:
        return name
    try:
        state.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not (kept := state / "name").exists():
            kept.write_text(name, encoding="utf-8")
        return kept.read_text(encoding="utf-8").strip()
    except OSError as error:
        raise InputError(f"--state {state}: {error.strerror}") from None
