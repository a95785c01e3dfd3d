"""Which key may use which name. A certificate admits a worker only while its key is listed here."""

import time
from collections.abc import Collection
from dataclasses import replace

import grpc

from peermix.errors import PeermixError
from peermix_coordinator.authority import Authority
from peermix_coordinator.store import Enrolment, Store
from peermix_proto.certificates import as_pem

MOST_ENROLLED = 4096
LONGEST_NAME = 100  # characters
REVOKED = "it has been revoked; to join as a new worker, remove its `identity` folder and give it the new join token"


class UnknownWorker(PeermixError):
    pass


class Refusal(Exception):
    """By the code, the worker knows whether to enrol again, wait or give up."""

    def __init__(self, code: grpc.StatusCode, reason: str) -> None:
        super().__init__(reason)
        self.code = code


class Registry:
    """Not for several threads at once."""

    def __init__(self, authority: Authority, store: Store) -> None:
        self.authority, self._store = authority, store
        self._by_key = {each.key: each for each in store.enrolments()}

    def enrolments(self) -> list[Enrolment]:
        return sorted(self._by_key.values(), key=lambda each: each.name)

    def enrol(self, name: str, key: str, lasting: bool, connected: Collection[str]) -> bytes:
        """Returns a certificate. `connected` are the keys of the workers that are here."""
        if not (0 < len(name) <= LONGEST_NAME and name.isprintable() and "/" not in name):
            advice = f"its --name must have 1 to {LONGEST_NAME} printable characters, and no slash"
            raise Refusal(grpc.StatusCode.FAILED_PRECONDITION, advice)
        self._refuse_revoked(key)
        if key in connected:
            raise Refusal(grpc.StatusCode.ALREADY_EXISTS, "a worker with its key is here; give each its own --state")
        idle = [each for each in self._by_key.values() if _is_idle(each) and each.key not in connected]
        if (owner := self._owner_of(name)) and owner.key != key:
            if owner not in idle:
                advice = "use another --name, or free this one with `peermix revoke --keep-token`"
                raise Refusal(grpc.StatusCode.ALREADY_EXISTS, f"the name {name} belongs to another worker; {advice}")
            self._forget(owner)
        elif key not in self._by_key and len(self._by_key) >= MOST_ENROLLED:
            if not idle:
                raise Refusal(grpc.StatusCode.RESOURCE_EXHAUSTED, f"{MOST_ENROLLED} workers are enrolled already")
            self._forget(min(idle, key=lambda each: each.expires))
        return self._issue(Enrolment(key, name, lasting, expires=0))

    def renew(self, name: str, key: str) -> bytes:
        self._refuse_revoked(key)
        if (enrolment := self._by_key.get(key)) is None or enrolment.name != name:
            raise Refusal(grpc.StatusCode.UNAUTHENTICATED, "its certificate was not issued for that name")
        return self._issue(enrolment)

    def revoke(self, name: str, keep_token: bool) -> None:
        if (owner := self._owner_of(name)) is None:
            raise UnknownWorker(f"no worker named {name} is enrolled")
        if not keep_token:  # first, so that a crash in between can be mended by revoking again
            self.authority.replace_token()
        self._save(replace(owner, revoked=True))

    def _refuse_revoked(self, key: str) -> None:
        if key in self._by_key and self._by_key[key].revoked:
            raise Refusal(grpc.StatusCode.PERMISSION_DENIED, REVOKED)

    def _owner_of(self, name: str) -> Enrolment | None:
        return next((each for each in self._by_key.values() if each.name == name and not each.revoked), None)

    def _issue(self, enrolment: Enrolment) -> bytes:
        certificate = self.authority.identity.issue(enrolment.key, self.authority.certificate_life)
        self._save(replace(enrolment, expires=certificate.not_valid_after_utc.timestamp()))
        return as_pem(certificate)

    def _save(self, enrolment: Enrolment) -> None:
        self._store.enrol(enrolment)
        self._by_key[enrolment.key] = enrolment

    def _forget(self, enrolment: Enrolment) -> None:
        self._store.forget(enrolment)
        del self._by_key[enrolment.key]


def _is_idle(enrolment: Enrolment) -> bool:
    """Whether it may make way, once its worker is gone."""
    return enrolment.expires < time.time() or not (enrolment.lasting or enrolment.revoked)
