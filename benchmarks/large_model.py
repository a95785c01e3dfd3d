"""A model of 600 MB over two workers: stopped at a checkpoint, resumed, and downloaded. Needs Linux and 22 GB.

python -m benchmarks.large_model
"""

import json
import re
import signal
import subprocess
import tempfile
import time
from pathlib import Path

import psutil
from safetensors.torch import load_file
from torch import nn

from tests.cluster import PEERMIX, Service, eventually

WIDTH = 12_220
SPEC = {
    "agents": 2,
    "rounds": 4,
    "evaluate_every": 4,
    "checkpoint_every": 3,
    "task": {"kind": "classification", "data": "digits", "model": {"kind": "mlp", "widths": [WIDTH, WIDTH]}},
    "optimizer": {"lr": 0.01},
}


def usage(pid: int) -> str:
    peak = re.findall(r"VmHWM:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[0]
    return f"{int(peak) * 1024 / 1e9:.1f} GB at its peak, {sum(psutil.Process(pid).cpu_times()[:2]):.0f} s of CPU"


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, Service(Path(folder), workers=2) as service:
        began, spec, out = time.monotonic(), Path(folder, "spec.json"), Path(folder, "out")
        spec.write_text(json.dumps(SPEC))
        environment = service.environment | {"PEERMIX_TOKEN": service.token}
        with subprocess.Popen([PEERMIX, "run", spec, "--out", out, "--on", service.url], env=environment) as first:
            eventually(lambda: any(run["status"] == "running" for run in service.get("runs")), seconds=900)
            first.send_signal(signal.SIGINT)
        print(f"stopped and downloaded after {time.monotonic() - began:.0f} s", flush=True)
        subprocess.run([PEERMIX, "resume", out, "--on", service.url], env=environment, check=True)
        (summary,) = service.get("runs")
        print(f"{summary['status']} and downloaded after {time.monotonic() - began:.0f} s")
        print(f"{summary['parameters']:,} parameters, {summary['seconds'] / summary['round']:.1f} s a round")
        for name, process in {"coordinator": service.coordinator, **service.workers}.items():
            print(f"{name}: {usage(process.pid)}")
        print({file.name: file.stat().st_size for file in out.glob("*.safetensors")})
        layers = nn.Linear(64, WIDTH), nn.ReLU(), nn.Linear(WIDTH, WIDTH), nn.ReLU(), nn.Linear(WIDTH, 10)
        print(nn.Sequential(*layers).load_state_dict(load_file(out / "model.safetensors")))


if __name__ == "__main__":
    main()
