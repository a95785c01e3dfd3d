"""A coordinator's queue of runs."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self
from urllib.parse import quote

from peermix.api.sources import SpecSource, read_source
from peermix.documents import parse_beside
from peermix.results.recorder import Summary
from peermix_client.connection import Connection
from peermix_client.run import Run


class Client:
    """`token` defaults to PEERMIX_TOKEN. Runs go on when the client is closed.

    `certificate`, by default PEERMIX_CERTIFICATE, is a file to trust for HTTPS instead of the public authorities.
    """

    def __init__(self, url: str, token: str | None = None, certificate: str | Path | None = None) -> None:
        self._connection = Connection(url, token, certificate)
        self.url = self._connection.url

    def start(self, spec: SpecSource, overrides: Mapping[str, Any] | None = None) -> Run:
        """Queue a run. Data paths start at each worker's data root.

        A file is validated here, so that the graph files beside it can go along. A mapping is sent as it is.
        """
        document, folder = read_source(spec, overrides)
        if folder:
            document = parse_beside(document, folder, remote=True).as_document()
        return self.run(self._connection.ask("POST", "runs", document, holding="id")["id"])

    def run(self, id: str) -> Run:
        return Run(self._connection, id)

    def runs(self) -> list[Summary]:
        """Newest first."""
        return list(self._connection.ask("GET", "runs"))

    def workers(self) -> list[dict[str, Any]]:
        return list(self._connection.ask("GET", "workers"))

    def revoke(self, worker: str, keep_token: bool = False) -> None:
        """Shut a worker out for good. The join token, which it knows, is replaced unless you keep it."""
        route = f"workers/{quote(worker, safe='')}/revoke?keep_token={keep_token}"
        self._connection.ask("POST", route, holding="revoked")

    def close(self) -> None:
        self._connection.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
