"""The standard gRPC health check, served by coordinators and workers."""

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc

from peermix_proto.channels import dial

SERVING, NOT_SERVING = health_pb2.HealthCheckResponse.SERVING, health_pb2.HealthCheckResponse.NOT_SERVING


class Health:
    def __init__(self, server: grpc.Server, healthy: bool) -> None:
        self._servicer = health.HealthServicer()
        health_pb2_grpc.add_HealthServicer_to_server(self._servicer, server)
        self.set(healthy)

    def set(self, healthy: bool) -> None:
        self._servicer.set("", SERVING if healthy else NOT_SERVING)


def is_healthy(address: str, timeout: float = 3) -> bool:
    with dial(address) as channel:
        try:
            answer = health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest(), timeout=timeout)
        except grpc.RpcError:
            return False
    return bool(answer.status == SERVING)
