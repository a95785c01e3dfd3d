"""The REST routes for workers' identities."""

from datetime import UTC, datetime
from typing import Annotated, Any

from fastapi import APIRouter, HTTPException, Query

from peermix_coordinator.membership import Membership
from peermix_coordinator.registry import UnknownWorker
from peermix_proto.certificates import fingerprint

KeepToken = Annotated[bool, Query(description="For a worker that is still trusted: leave the join token as it is.")]


def identity_routes(membership: Membership) -> APIRouter:
    api = APIRouter(prefix="/api")

    @api.get("/identities")
    def list_identities() -> list[dict[str, Any]]:
        """Every enrolled worker, here or not: its `name`, its key's `fingerprint`, `expires` and `revoked`."""
        return [
            {
                "name": each.name,
                "fingerprint": fingerprint(each.key),
                "expires": datetime.fromtimestamp(each.expires, UTC).isoformat(),
                "revoked": each.revoked,
            }
            for each in membership.enrolments()
        ]

    @api.post("/workers/{name}/revoke")
    def revoke_worker(name: str, keep_token: KeepToken = False) -> dict[str, Any]:
        """Shut a worker out for good, free its name, and replace the join token that it knows."""
        try:
            membership.revoke(name, keep_token)
        except UnknownWorker as unknown:
            raise HTTPException(404, str(unknown)) from None
        return {"revoked": name, "token_replaced": not keep_token}

    return api
