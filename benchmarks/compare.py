"""Times Tare and PyTorch in alternation, each run in a fresh process, and prints the ratio.

PyTorch runs in each of its good configurations, and is given the one with the lowest time. A side's time is
the median over the rounds of the median step in each.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

PEERS = Path(__file__).resolve().parent / "peers"
# With these, glibc keeps freed memory, which gives PyTorch the benefit of a caching allocator.
KEEP_MEMORY = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": "4000000000"}
TORCH_CONFIGURATIONS = {
    "PyTorch fused channels_last": ["--optimizer", "fused", "--channels-last"],
    "PyTorch foreach channels_last": ["--optimizer", "foreach", "--channels-last"],
    "PyTorch fused": ["--optimizer", "fused"],
}


@dataclass
class Side:
    name: str
    command: list[str]
    environment: dict[str, str]
    results: list[dict[str, Any]] = field(default_factory=list)

    def run(self) -> None:
        output = subprocess.run(
            self.command, env=os.environ | self.environment, check=True, stdout=subprocess.PIPE
        )
        self.results.append(json.loads(output.stdout))
        print(f"  {self.name}: {self.times[-1]:.3f} ms", file=sys.stderr, flush=True)

    @property
    def times(self) -> list[float]:
        return [result["median_ms"] for result in self.results]

    @property
    def median(self) -> float:
        return statistics.median(self.times)

    def __str__(self) -> str:
        return f"{self.name} {self.median:.3f} ms ({min(self.times):.3f} to {max(self.times):.3f})"


def peers_for(workload: str, args: argparse.Namespace) -> list[Side]:
    common = [workload, "--seconds", str(args.seconds), "--device", args.device]
    environment = KEEP_MEMORY | {"PEERS_THREADS": str(args.threads)}
    return [
        Side(name, [sys.executable, str(PEERS / "torch_steps.py"), *common, *flags], environment)
        for name, flags in TORCH_CONFIGURATIONS.items()
    ]


def compare(workload: str, args: argparse.Namespace) -> None:
    flags = [
        "--device",
        args.device,
        "--threads",
        str(args.threads),
        "--seconds",
        str(args.seconds),
        "--json",
    ]
    tare = Side("Tare", [*args.tare, workload, *flags], {})
    peers = peers_for(workload, args)
    for number in range(1, args.rounds + 1):
        print(f"{workload}, round {number} of {args.rounds}", file=sys.stderr, flush=True)
        for side in (tare, *peers):
            side.run()
    best = min(peers, key=lambda side: side.median)
    speedup = best.median / tare.median
    if args.json:
        summary = {
            "median_ms": tare.median,
            "peer": best.name,
            "peer_median_ms": best.median,
            "speedup": speedup,
        }
        kept = {key: value for key, value in tare.results[-1].items() if not key.endswith("_ms")}
        print(json.dumps(kept | summary), flush=True)
    else:
        print(f"{workload}: {tare}; {best}; {speedup:.2f}x", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(prog="./run bench --peers", description=__doc__)
    parser.add_argument("workloads", nargs="*", help="default: all that Tare has")
    parser.add_argument("--bench", required=True, help=argparse.SUPPRESS)
    parser.add_argument("--peers", action="store_true", help=argparse.SUPPRESS)
    parser.add_argument("--launcher", help=argparse.SUPPRESS)
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--rounds", type=int, default=5, choices=range(1, 100), metavar="N")
    parser.add_argument("--seconds", type=int, default=2, help="time spent measuring in each run")
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--json", action="store_true")
    args = parser.parse_args()
    args.tare = [args.launcher, args.bench] if args.launcher else [args.bench]
    known = subprocess.run([*args.tare, "--list"], check=True, capture_output=True, text=True).stdout.split()
    if unknown := set(args.workloads) - set(known):
        parser.error(f"unknown workload {', '.join(sorted(unknown))}; choose from {', '.join(known)}")
    for workload in args.workloads or known:
        compare(workload, args)


if __name__ == "__main__":
    main()
