"""Requests to the REST API, with every failure turned into one of peermix's errors."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NoReturn

import httpx
from pydantic_core import PydanticSerializationError, to_json

from peermix.errors import InputError, PeermixError
from peermix_coordinator import tokens

TIMEOUT_SECONDS = 60  # longer than the workers may take to agree on an amendment


class Unreachable(PeermixError):
    """The coordinator did not answer. It may be restarting, and its runs go on meanwhile."""


class Connection:
    def __init__(self, url: str, token: str | None) -> None:
        token = (token or "").strip() or tokens.from_environment(tokens.API)
        if token is None:
            raise InputError(f"set {tokens.API}; on the coordinator's machine, `peermix token` prints it")
        # The sign-in link, or the API's own address, will do as well.
        self.url = (url if "://" in url else f"http://{url}").partition("#")[0].rstrip("/").removesuffix("/api")
        with self._explaining():
            headers = {b"Authorization": f"Bearer {token}".encode(), b"Content-Type": b"application/json"}
            self._http = httpx.Client(base_url=f"{self.url}/api/", headers=headers, timeout=TIMEOUT_SECONDS)

    def ask(self, method: str, route: str, body: object = None, holding: str | None = None) -> Any:
        """The answer: a mapping that is `holding` this key, or else a list."""
        with self.streaming(method, route, body) as response:
            response.read()
        answer = _decoded(response)
        if not (isinstance(answer, dict) and holding in answer if holding else isinstance(answer, list)):
            _refuse(response)
        return answer

    @contextmanager
    def streaming(self, method: str, route: str, body: object = None) -> Iterator[httpx.Response]:
        content = None if body is None else _encoded(body)
        with self._explaining(), self._http.stream(method, route, content=content) as response:
            if not response.is_success:
                response.read()
                _refuse(response)
            yield response

    def close(self) -> None:
        self._http.close()

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except (httpx.InvalidURL, httpx.UnsupportedProtocol) as error:
            raise InputError(f"{self.url} is no coordinator's address: {error}") from None
        except httpx.HTTPError as error:
            raise Unreachable(f"no answer from the coordinator at {self.url}: {error}") from None


def _encoded(body: object) -> bytes:
    try:
        return to_json(body, exclude_none=True)
    except PydanticSerializationError as error:
        raise InputError(
            f"only data and the names of kinds reach a coordinator; code needs --plugin: {error}"
        ) from None


def _decoded(response: httpx.Response) -> Any:
    try:
        return response.json()
    except ValueError:
        return None


def _refuse(response: httpx.Response) -> NoReturn:
    if isinstance(answer := _decoded(response), dict) and "detail" in answer:
        raise (InputError if response.is_client_error else PeermixError)(f"{response.url} says: {answer['detail']}")
    raise InputError(f"{response.url} answered {response.status_code}, and not as a coordinator does")
