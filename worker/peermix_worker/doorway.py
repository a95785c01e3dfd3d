"""This worker among the others: where it listens for them, and how it dials and recognizes them."""

from collections.abc import Sequence
from contextlib import ExitStack

import grpc

from peermix_proto import addresses, health
from peermix_proto.certificates import public_key_of
from peermix_proto.channels import dial, join_address, key_of_caller, listen
from peermix_proto.peermix_pb2 import Member
from peermix_proto.sealing import Seal
from peermix_worker.credentials import Credentials

PROBE_SECONDS = 5
CAUSES = {
    "Hostname Verification": "another worker answers there",
    "CERTIFICATE_VERIFY_FAILED": "its certificate has expired, or is from another authority",
    "Connection refused": "connection refused",
    "Deadline Exceeded": f"no answer within {PROBE_SECONDS} s",
    "errors resolving": "no such host",
}


class Doorway:
    """Without credentials, all is on private Unix sockets."""

    def __init__(self, credentials: Credentials | None, listen: str | None, advertise: str | None) -> None:
        self._credentials, self._listen, self._advertise = credentials, listen, advertise
        self._key = public_key_of(credentials.key) if credentials else None
        self._server: grpc.Server | None = None

    def open(self, coordinator: str, peers: grpc.GenericRpcHandler) -> str:
        """Starts to listen, if it has not yet, and returns the address that the others should dial."""
        if self._listen and addresses.is_unix(self._listen):
            self._start(self._listen, peers)
            return self._listen
        host, port = addresses.split(self._listen) if self._listen else (None, 0)
        if self._advertise and not self._listen:
            host, port = "::", addresses.split(self._advertise)[1]
        everywhere = host in addresses.EVERY_INTERFACE
        facing = addresses.host_facing(coordinator) if host is None or everywhere else host
        self._start(join_address(host or facing, port), peers)
        self._own_address = join_address(facing, self._port)
        return self._advertise or self._own_address

    def close(self) -> None:
        if self._server:
            self._server.stop(grace=None)

    def dial(self, member: Member) -> grpc.Channel:
        """A worker may host several blocks, and need not be able to reach the address that it advertises."""
        address = self._own_address if member.key == self._key else member.address
        return dial(address, self._credentials.as_caller(of=member.key) if self._credentials else None, bulk=True)

    def key_of(self, context: grpc.ServicerContext) -> str | None:
        """`None` unless the caller is a worker of the same coordinator."""
        return key_of_caller(context, self._credentials.authority) if self._credentials else ""

    def seal(self, other: Member, route: str) -> Seal:
        assert self._credentials is not None
        return Seal(self._credentials.key, other.key, route)

    def probe(self, targets: Sequence[Member]) -> dict[str, str]:
        """Why, for the key of each that cannot be dialled."""
        with ExitStack() as channels:
            calls = {each.key: health.ask(channels.enter_context(self.dial(each)), PROBE_SECONDS) for each in targets}
            errors = {key: call.exception() for key, call in calls.items()}
        return {key: cause_of(error) for key, error in errors.items() if isinstance(error, grpc.RpcError)}

    def _start(self, address: str, peers: grpc.GenericRpcHandler) -> None:
        if self._server is None:
            self._server, self._port = listen(
                address, self._credentials.as_host if self._credentials else None, bulk=True
            )
            self._server.add_generic_rpc_handlers([peers])
            self.health = health.Health(self._server, healthy=False)
            self._server.start()


def cause_of(failed: grpc.Call | grpc.RpcError) -> str:
    details = failed.details() or "it hung up"
    return next((cause for sign, cause in CAUSES.items() if sign in details), details.rpartition("last error: ")[2])
