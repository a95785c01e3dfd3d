"""Requests to the REST API, with every failure turned into one of peermix's errors."""

import os
import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NoReturn

import httpx
from pydantic_core import PydanticSerializationError, to_json

from peermix.errors import InputError, PeermixError
from peermix_coordinator import tokens

CERTIFICATE = "PEERMIX_CERTIFICATE"
TIMEOUT_SECONDS = 60  # longer than the workers may take to agree on an amendment


class Unreachable(PeermixError):
    """The coordinator did not answer. It may be restarting, and its runs go on meanwhile."""


class Connection:
    def __init__(self, url: str, token: str | None, certificate: str | Path | None = None) -> None:
        token = (token or "").strip() or tokens.from_environment(tokens.API)
        if token is None:
            raise InputError(f"set {tokens.API}; on the coordinator's machine, `peermix token` prints it")
        # The sign-in link, or the API's own address, will do as well.
        self.url = (url if "://" in url else f"http://{url}").partition("#")[0].rstrip("/").removesuffix("/api")
        trust = _trust_in(certificate or os.environ.get(CERTIFICATE))
        with self._explaining():
            headers = {b"Authorization": f"Bearer {token}".encode(), b"Content-Type": b"application/json"}
            self._http = httpx.Client(
                base_url=f"{self.url}/api/", headers=headers, timeout=TIMEOUT_SECONDS, verify=trust
            )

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
            if "CERTIFICATE_VERIFY_FAILED" in str(error):
                advice = f"set {CERTIFICATE} to a copy of its certificate, and use a host name that is in it"
                raise InputError(f"{self.url} is not trusted; {advice}: {error}") from None
            raise Unreachable(f"no answer from the coordinator at {self.url}: {error}") from None


def _trust_in(certificate: str | Path | None) -> ssl.SSLContext | bool:
    try:
        return ssl.create_default_context(cafile=certificate) if certificate else True
    except OSError as error:
        raise InputError(f"{certificate} is no certificate in PEM: {error.strerror}") from None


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
