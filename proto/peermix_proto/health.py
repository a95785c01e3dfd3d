"""The standard gRPC health check, served by coordinators and workers."""

import grpc
from cryptography import x509
from grpc_health.v1 import health, health_pb2, health_pb2_grpc

from peermix_proto.certificates import issuer_of, public_key_of
from peermix_proto.channels import Caller, dial
from peermix_proto.joining import certificate_at, token_key

ANSWER_SECONDS = 10
SERVING, NOT_SERVING = health_pb2.HealthCheckResponse.SERVING, health_pb2.HealthCheckResponse.NOT_SERVING


class Health:
    def __init__(self, server: grpc.Server, healthy: bool) -> None:
        self._servicer = health.HealthServicer()
        health_pb2_grpc.add_HealthServicer_to_server(self._servicer, server)
        self.set(healthy)

    def set(self, healthy: bool) -> None:
        self._servicer.set("", SERVING if healthy else NOT_SERVING)


def ask(channel: grpc.Channel, timeout: float) -> grpc.Future[health_pb2.HealthCheckResponse]:
    check = health_pb2_grpc.HealthStub(channel).Check
    answer: grpc.Future[health_pb2.HealthCheckResponse] = check.future(health_pb2.HealthCheckRequest(), timeout=timeout)
    return answer


def is_healthy(address: str, join_token: str) -> bool:
    try:
        shown = certificate_at(address, ANSWER_SECONDS)
        caller = Caller(token_key(join_token, issuer_of(shown)).ticket(), shown, public_key_of(shown))
        with dial(address, caller) as channel:
            return bool(ask(channel, ANSWER_SECONDS).result().status == SERVING)
    except OSError, ValueError, x509.ExtensionNotFound, grpc.RpcError:
        return False
