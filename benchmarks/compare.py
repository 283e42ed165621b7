"""Times Tare and its peers in alternation, each run in a fresh process, and prints the ratios.

A peer runs in each of its good configurations, and is given the one with the lowest time. A side's time is
the median over the rounds of the median step in each.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import Any

PEERS = Path(__file__).resolve().parent / "peers"
# With these, glibc keeps freed memory, which gives a peer the benefit of a caching allocator.
KEEP_MEMORY = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": "4000000000"}
# For each peer, its script and the flags of each configuration.
CONFIGURATIONS = {
    "PyTorch": (
        "torch_steps.py",
        ["--optimizer fused --channels-last", "--optimizer foreach --channels-last", "--optimizer fused"],
    ),
    "JAX": ("jax_steps.py", [""]),
    "Keras": ("keras_steps.py", ["", "--jit"]),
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


def sides_of(peer: str, workload: str, args: argparse.Namespace) -> list[Side]:
    script, configurations = CONFIGURATIONS[peer]
    command = [sys.executable, str(PEERS / script), workload, "--seconds", str(args.seconds)]
    if args.device != "cpu":
        command += ["--device", args.device]
    environment = KEEP_MEMORY | {"PEERS_THREADS": str(args.threads), "TF_CPP_MIN_LOG_LEVEL": "3"}
    return [Side(f"{peer} {flags}".strip(), command + flags.split(), environment) for flags in configurations]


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
    peers = [sides_of(peer, workload, args) for peer in args.against]
    for number in range(1, args.rounds + 1):
        print(f"{workload}, round {number} of {args.rounds}", file=sys.stderr, flush=True)
        for side in chain([tare], *peers):
            side.run()
    ranked = sorted(
        (min(sides, key=lambda side: side.median) for sides in peers), key=lambda side: side.median
    )
    if args.json:
        summary = {
            "median_ms": tare.median,
            "peer": ranked[0].name,
            "peer_median_ms": ranked[0].median,
            "speedup": ranked[0].median / tare.median,
            "peers": {side.name: side.median for side in ranked},
        }
        kept = {key: value for key, value in tare.results[-1].items() if not key.endswith("_ms")}
        print(json.dumps(kept | summary), flush=True)
    else:
        print(
            f"{workload}: {tare}",
            *(f"  {side.median / tare.median:.2f}x {side}" for side in ranked),
            sep="\n",
            flush=True,
        )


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
    parser.add_argument(
        "--against",
        action="append",
        choices=CONFIGURATIONS,
        help="may be repeated; default: all, or on a GPU PyTorch",
    )
    args = parser.parse_args()
    if args.device != "cpu" and args.against not in (None, ["PyTorch"]):
        parser.error("only PyTorch is compared on a GPU")
    args.against = args.against or (list(CONFIGURATIONS) if args.device == "cpu" else ["PyTorch"])
    args.tare = [args.launcher, args.bench] if args.launcher else [args.bench]
    known = subprocess.run([*args.tare, "--list"], check=True, capture_output=True, text=True).stdout.split()
    if unknown := set(args.workloads) - set(known):
        parser.error(f"unknown workload {', '.join(sorted(unknown))}; choose from {', '.join(known)}")
    for workload in args.workloads or known:
        compare(workload, args)


if __name__ == "__main__":
    main()
