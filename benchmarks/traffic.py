"""What proxies count on the wire, beside `bytes_sent`. Run it from the checkout: python -m benchmarks.traffic"""

import tempfile
from pathlib import Path

from tests.cluster import Service
from tests.proxy import Proxy

WORKERS, ROUNDS = 3, 200
TOP_K = {"kind": "choco", "compressor": {"kind": "top-k", "fraction": 0.1}}
CASES = [("dpsgd", 2048), ("dpsgd", 64), ("allreduce", 64), (TOP_K, 512), (TOP_K, 64)]


def spec(algorithm: object, width: int, rounds: int) -> dict[str, object]:
    task = {"kind": "classification", "data": "digits", "model": {"kind": "mlp", "widths": [width]}}
    once = {"evaluate_every": rounds, "sample_every": 10, "checkpoint_every": 0}
    return {"agents": WORKERS, "rounds": rounds, "task": task, "algorithm": algorithm} | once


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, Service(Path(folder), workers=0) as service:
        peers, coordinator = [Proxy() for _ in range(WORKERS)], Proxy(service.grpc_port)
        for number, proxy in enumerate(peers):
            service.spawn_worker(f"w{number}", options=["--coordinator", coordinator.address, *proxy.worker_options])
        service.wait_for_workers(WORKERS)

        def counted(document: dict[str, object]) -> list[int]:
            before = sum(proxy.bytes for proxy in peers), coordinator.bytes
            sent = service.finish(document)["bytes_sent"]
            return [sent, sum(proxy.bytes for proxy in peers) - before[0], coordinator.bytes - before[1]]

        # The difference between a long and a short run leaves out handshakes, evaluations and the final models.
        print("algorithm, width, bytes a message, excess in all, excess in training, coordinator's bytes a round")
        for algorithm, width in CASES:
            short, long = (counted(spec(algorithm, width, rounds)) for rounds in (10, 10 + ROUNDS))
            sent, seen, reported = (more - less for less, more in zip(short, long, strict=True))
            message, name = sent / ROUNDS / (2 * WORKERS), "choco" if algorithm is TOP_K else algorithm
            excess = f"{long[1] / long[0] - 1:.1%}, {seen / sent - 1:.1%}"
            print(f"{name}, {width}, {message:.0f}, {excess}, {reported / ROUNDS:.0f}", flush=True)


if __name__ == "__main__":
    main()
