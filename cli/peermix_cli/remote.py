"""A run on someone else's coordinator, through its REST API."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from urllib.parse import quote

import httpx

from peermix.errors import InputError, PeermixError
from peermix.results.folder import FILES, ResultFolder
from peermix.results.recorder import Summary
from peermix.spec import Spec
from peermix_coordinator import tokens

TIMEOUT_SECONDS = 30
OUTAGE_SECONDS = 60


class RemoteRun:
    def __init__(self, url: str) -> None:
        token = tokens.from_environment(tokens.API)
        if token is None:
            raise InputError(f"--on needs {tokens.API}; on the coordinator's machine, `peermix token` prints it")
        # The sign-in link, or the API's own address, will do as well.
        self.url = (url if "://" in url else f"http://{url}").partition("#")[0].rstrip("/").removesuffix("/api")
        with self._explaining():
            headers = {b"Authorization": f"Bearer {token}".encode()}
            self._http = httpx.Client(base_url=f"{self.url}/api/", headers=headers, timeout=TIMEOUT_SECONDS)
        self._summary: Summary = {"status": "queued"}
        self._heard = time.monotonic()

    def start(self, spec: Spec) -> None:
        with self._explaining():
            self.id = _answer(self._http.post("runs", json=spec.as_document()))["id"]

    def resume(self, id: str) -> None:
        with self._explaining():
            self.id = _answer(self._http.post(f"runs/{quote(id, safe='')}/resume"))["id"]

    def summary(self) -> Summary:
        """Rides out a short outage by repeating what it last heard."""
        with self._explaining():
            try:
                self._summary, self._heard = _answer(self._http.get(f"runs/{self.id}")), time.monotonic()
            except httpx.TransportError:
                if time.monotonic() - self._heard > OUTAGE_SECONDS:
                    raise
        return self._summary

    def stop(self) -> None:
        with self._explaining():
            _answer(self._http.post(f"runs/{self.id}/stop"))

    def abort(self) -> None:
        with self._explaining():
            _answer(self._http.post(f"runs/{self.id}/stop", params={"now": True}))

    def fetch(self, folder: ResultFolder, again: bool) -> None:
        names = [name for name in FILES if name in self._summary.get("files", ())]
        if names and not again:
            folder.claim()
        for name in names:
            with self._explaining(), self._http.stream("GET", f"runs/{self.id}/files/{name}") as response:
                response.raise_for_status()
                with folder.replacing(name) as path, path.open("wb") as file:
                    file.writelines(response.iter_bytes())
        if names:
            folder.remove(*set(FILES).difference(names))

    def close(self) -> None:
        self._http.close()

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except (httpx.InvalidURL, httpx.UnsupportedProtocol) as error:
            raise InputError(f"--on {self.url}: {error}") from None
        except httpx.HTTPError as error:
            raise PeermixError(f"no answer from the coordinator at {self.url}: {error}") from None


def _answer(response: httpx.Response) -> Summary:
    """Every route that is used here answers with a run's `id`, or with an error's `detail`."""
    with suppress(ValueError, TypeError, KeyError):
        body: Summary = response.json()
        if response.is_success and body["id"]:
            return body
        raise (InputError if response.is_client_error else PeermixError)(f"{response.url} says: {body['detail']}")
    raise InputError(f"{response.url} answered {response.status_code}, and not as a coordinator does")
