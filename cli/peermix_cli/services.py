"""The two long-running commands, and their health check."""

import logging
import os
import secrets
import signal
import socket
import time
from contextlib import closing, suppress
from dataclasses import dataclass
from datetime import timedelta
from functools import partial
from pathlib import Path
from urllib.parse import quote, urlsplit

from platformdirs import user_state_path

from peermix import logs
from peermix.errors import InputError, PeermixError
from peermix_cli import process
from peermix_cli.handshakes import log_refused_handshakes
from peermix_coordinator import tokens
from peermix_proto.addresses import EVERY_INTERFACE, is_unix
lazy from peermix_coordinator.authority import FILE, AuthoritySettings
lazy from peermix_coordinator.coordinator import Coordinator
lazy from peermix_dashboard.access import Access
lazy from peermix_dashboard.https import self_signed
lazy from peermix_dashboard.server import Dashboard, bind
lazy from peermix_proto.certificates import fingerprint
lazy from peermix_proto.channels import join_address
lazy from peermix_proto.health import is_healthy
lazy from peermix_worker.credentials import Credentials
lazy from peermix_worker.shelf import Shelf
lazy from peermix_worker.site import Site
lazy from peermix_worker.worker import Worker, WorkerSettings

log = logging.getLogger(__name__)

NO_JOIN_TOKEN = f"set {tokens.JOIN} to what `peermix token --join` prints, or give --join-token-file"


@dataclass(frozen=True)
class Https:
    wanted: bool
    certificate: Path | None
    key: Path | None

    def files(self, state: Path, hosts: list[str]) -> tuple[Path, Path] | None:
        if self.certificate:
            return self.certificate, self.key or self.certificate
        if self.key:
            raise InputError("--https-key needs --https-certificate")
        if not self.wanted:
            return None
        # A container's host name changes, and would renew the certificate behind its users' backs.
        made = self_signed(state, ["localhost", "127.0.0.1", *(each for each in hosts if each not in EVERY_INTERFACE)])
        log.info("clients trust the dashboard by a copy of %s, named in PEERMIX_CERTIFICATE", made[0])
        return made


def serve_coordinator(
    state: Path,
    host: str,
    port: int,
    grpc_port: int,
    more_hosts: list[str],
    public_url: str | None,
    join_token_file: Path | None,
    certificate_life: timedelta,
    https: Https,
) -> None:
    log_refused_handshakes()
    process.import_library()
    process.log_from(logging.INFO)
    listener, hosts = bind(host, port), [host, *more_hosts, urlsplit(public_url or "").hostname or host]
    try:
        state.mkdir(mode=0o700, parents=True, exist_ok=True)
        access, https_files = Access(tokens.ensure(tokens.API, state), hosts), https.files(state, hosts)
    except OSError as error:
        raise InputError(f"{error.filename}: {error.strerror}") from None
    link, tls = f"/#code={access.code}", AuthoritySettings(certificate_life, join_token_file)
    with (
        process.counting_interrupts() as interrupts,
        closing(Coordinator(state, join_address(host, grpc_port), tls)) as coordinator,
        closing(Dashboard(coordinator, access, listener, https_files)) as dashboard,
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

    private, home = is_unix(coordinator), state or user_state_path("peermix")
    # A site's name stands for its data, so it keeps its name, key and models even without --state.
    own = state or (data and home / "sites" / quote(name or fingerprint(str(data.resolve())), safe=""))
    if not (
        private or tokens.from_environment(tokens.JOIN) or join_token_file or (own and (own / "identity").exists())
    ):
        raise InputError(NO_JOIN_TOKEN)
    if not data_root.is_dir():
        raise InputError(f"--data-root {data_root}: no such folder")
    exposed = any(each and each.resolve().is_relative_to(data_root.resolve()) for each in (data, home))
    if data and exposed and any("paths" in each for each in allowed):
        raise InputError("--allow paths would open the site's data or its state folder; give --data-root a public one")
    if not private:
        log_refused_handshakes()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        process.import_library()
        process.log_from(logging.INFO)
        site = Site(data, allowed, (own or home) / "models")
        logs.name_worker(name := name or _own_name(own))
        token = partial(join_token, join_token_file)
        credentials = None if private else Credentials(token, own and own / "identity", lasting=own is not None)
        shelf = Shelf(checkpoints or home / "checkpoints", for_one_run=checkpoints is not None)
        Worker(WorkerSettings(coordinator, name, credentials, data_root, shelf, site, listen, advertise)).serve()
    # A job may be deep in native code, which crashes if the interpreter shuts down around it.
    os._exit(0)


def check_health(address: str, join_token_file: Path | None, state: Path | None) -> None:
    token = tokens.read(tokens.JOIN, state) if state and (state / FILE).exists() else join_token(join_token_file)
    if not is_healthy(address, token):
        raise PeermixError(f"{address} is not healthy, or has another join token")


def join_token(file: Path | None) -> str:
    """Raises an `OSError` while the file is not there."""
    if token := tokens.from_environment(tokens.JOIN) or (file and tokens.from_file(file)):
        return token
    raise InputError(f"{file} is empty; save in it what `peermix token --join` prints" if file else NO_JOIN_TOKEN)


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
