"""Times Tare's input pipeline and PyTorch's DataLoader in alternation, each run in a fresh process.

Each way to do the work in PyTorch is first tried with every number of workers, and keeps its best. A side's
rate is its median over the rounds that follow.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path

from compare import KEEP_MEMORY, PEERS

WAYS = {
    "arrays": ["by-sample", "by-batch"],
    "jpeg": ["pillow", "torchvision"],
    "wav": ["soundfile"],
    "resampled": ["soundfile"],
}


@dataclass
class Side:
    name: str
    command: list[str]
    environment: dict[str, str]
    rates: list[float] = field(default_factory=list)

    def run(self) -> float:
        output = subprocess.check_output(self.command, env=os.environ | self.environment)
        rate = float(json.loads(output)["samples_per_second"])
        print(f"  {self.name}: {rate:,.0f} samples/s", file=sys.stderr, flush=True)
        return rate

    @property
    def median(self) -> float:
        return statistics.median(self.rates)

    def __str__(self) -> str:
        return f"{self.name} {self.median:,.0f} samples/s ({min(self.rates):,.0f} to {max(self.rates):,.0f})"


def best_side(way: str, workload: str, args: argparse.Namespace) -> Side:
    command = [sys.executable, str(PEERS / "torch_loader.py"), way, str(args.data / workload)]
    command += ["--seconds", str(args.seconds), "--workers"]
    counts = range(len(os.sched_getaffinity(0)) + 2)
    return max(
        (Side(f"PyTorch {way}, workers={n}", [*command, str(n)], KEEP_MEMORY) for n in counts), key=Side.run
    )


def compare(workload: str, args: argparse.Namespace) -> None:
    flags = ["--data", str(args.data), "--seconds", str(args.seconds), "--json"]
    tare = Side("Tare", [args.loading, workload, *flags], {})
    print(f"{workload}, choosing workers", file=sys.stderr, flush=True)
    tare.run()  # It generates the files.
    peers = [best_side(way, workload, args) for way in WAYS[workload]]
    for number in range(1, args.rounds + 1):
        print(f"{workload}, round {number} of {args.rounds}", file=sys.stderr, flush=True)
        for side in [tare, *peers]:
            side.rates.append(side.run())
    peers.sort(key=lambda side: side.median, reverse=True)
    if args.json:
        summary = {
            "name": workload,
            "samples_per_second": tare.median,
            "peer": peers[0].name,
            "speedup": tare.median / peers[0].median,
            "peers": {side.name: side.median for side in peers},
        }
        print(json.dumps(summary), flush=True)
    else:
        ratios = (f"  {tare.median / side.median:.2f}x {side}" for side in peers)
        print(f"{workload}: {tare}", *ratios, sep="\n", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(prog="./run loading --peers", description=__doc__)
    parser.add_argument("workloads", nargs="*", help=f"default: {', '.join(WAYS)}")
    parser.add_argument("--loading", required=True, help=argparse.SUPPRESS)
    parser.add_argument("--peers", action="store_true", help=argparse.SUPPRESS)
    parser.add_argument(
        "--data", type=Path, help="where the generated files are kept; default: build/loading"
    )
    parser.add_argument("--rounds", type=int, default=5, choices=range(1, 100), metavar="N")
    parser.add_argument("--seconds", type=int, default=3, help="time spent measuring in each run")
    parser.add_argument("--json", action="store_true")
    args = parser.parse_args()
    if unknown := set(args.workloads) - set(WAYS):
        parser.error(f"unknown workload {', '.join(sorted(unknown))}; choose from {', '.join(WAYS)}")
    args.data = args.data or Path(args.loading).resolve().parents[1] / "loading"
    for workload in args.workloads or WAYS:
        compare(workload, args)


if __name__ == "__main__":
    main()
