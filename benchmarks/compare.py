"""Times Tare and its peers in alternation, each run in a fresh process, and prints the ratios.

A peer runs in each of its good configurations, and is given the one with the lowest time. A side's time is
the median over the rounds of the median step in each. A configuration that takes over 1.5 times as long as
the best peer runs only in the first round.
"""

import argparse
import json
import os
import re
import runpy
import statistics
import subprocess
import sys
from dataclasses import dataclass, field
from importlib.metadata import version
from itertools import chain
from pathlib import Path
from typing import Any

import chart

PEERS = Path(__file__).resolve().parent / "peers"
WORKLOADS: list[str] = runpy.run_path(str(PEERS / "harness.py"))["WORKLOADS"]  # Those that all peers have.
# With these, glibc keeps freed memory, which gives a peer the benefit of a caching allocator.
KEEP_MEMORY = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": "4000000000"}
PRECISIONS = ["full", "automatic", "tf32", "mixed_bfloat16"]
# For each peer, its script and the flags of each configuration.
CONFIGURATIONS = {
    "PyTorch": (
        "torch_steps.py",
        [
            "--optimizer fused --channels-last",
            "--optimizer foreach --channels-last",
            "--optimizer fused",
            "--optimizer fused --channels-last --compile",
        ],
    ),
    "JAX": ("jax_steps.py", [""]),
    "Keras": ("keras_steps.py", ["", "--onednn", "--jit"]),
}


def json_of(command: list[str], environment: dict[str, str] | None = None) -> dict[str, Any]:
    output = subprocess.run(command, env=os.environ | (environment or {}), check=True, stdout=subprocess.PIPE)
    result: dict[str, Any] = json.loads(output.stdout)
    return result


@dataclass
class Side:
    name: str
    command: list[str]
    environment: dict[str, str]
    results: list[dict[str, Any]] = field(default_factory=list)

    def run(self) -> None:
        self.results.append(json_of(self.command, self.environment))
        print(f"  {self.name}: {self.times[-1]:.3f} ms", file=sys.stderr, flush=True)

    @property
    def times(self) -> list[float]:
        return [result["median_ms"] for result in self.results]

    @property
    def median(self) -> float:
        return statistics.median(self.times)

    @property
    def resident_mib(self) -> float:
        result = self.results[-1]
        return float(result.get("peak_rss_mib") or result["peak_rss_bytes"] / 2**20)

    def __str__(self) -> str:
        spread = f"{min(self.times):.3f} to {max(self.times):.3f}" if len(self.times) > 1 else "one round"
        return f"{self.name} {self.median:.3f} ms ({spread}), process {self.resident_mib:.0f} MiB"


def sides_of(peer: str, workload: str, args: argparse.Namespace) -> list[Side]:
    script, configurations = CONFIGURATIONS[peer]
    if args.quick:
        configurations = configurations[:1]
    command = [sys.executable, str(PEERS / script), workload, "--seconds", str(args.seconds), *args.shared]
    environment = KEEP_MEMORY | {"PEERS_THREADS": str(args.threads), "TF_CPP_MIN_LOG_LEVEL": "3"}
    return [Side(f"{peer} {flags}".strip(), command + flags.split(), environment) for flags in configurations]


def run_if_possible(side: Side) -> None:
    """torch.compile needs a compiler that the machine may lack."""
    try:
        side.run()
    except subprocess.CalledProcessError:
        if "--compile" not in side.command:
            raise
        print(f"  {side.name}: failed, and is left out", file=sys.stderr, flush=True)


def has_all_peers(workload: str, args: argparse.Namespace) -> bool:
    return workload in WORKLOADS and not args.shared


def compare(workload: str, args: argparse.Namespace, peak: float) -> tuple[Side, list[Side]]:
    """Prints the comparison. Returns Tare's side, and the best side of each peer."""
    tare = Side("Tare", [args.bench, workload, *args.own, *args.shared], {})
    against = args.against or (list(CONFIGURATIONS) if has_all_peers(workload, args) else ["PyTorch"])
    peers = [sides_of(peer, workload, args) for peer in against]
    running = list(chain(*peers))
    for number in range(1, args.rounds + 1):
        print(f"{workload}, round {number} of {args.rounds}", file=sys.stderr, flush=True)
        for side in [tare, *running]:
            run_if_possible(side)
        best = min(side.median for side in running if side.results)
        running = [side for side in running if side.results and (number > 1 or side.median <= 1.5 * best)]
    ranked = sorted(
        (min((side for side in sides if side.results), key=lambda side: side.median) for sides in peers),
        key=lambda side: side.median,
    )
    share = tare.results[-1]["flops"] / (tare.median / 1e3) / peak
    if args.json:
        summary = {
            "median_ms": tare.median,
            "peer": ranked[0].name,
            "peer_median_ms": ranked[0].median,
            "speedup": ranked[0].median / tare.median,
            "share_of_peak": share,
            "peer_peak_rss_bytes": int(ranked[0].resident_mib * 2**20),
            "peers": {side.name: side.median for side in chain(*peers) if side.results},
            "rounds_ms": tare.times,
        }
        kept = {key: value for key, value in tare.results[-1].items() if not key.endswith("_ms")}
        print(json.dumps(kept | summary), flush=True)
    else:
        tensors = tare.results[-1]["peak_bytes"] / 2**20
        print(
            f"{workload}: {tare}, tensors {tensors:.1f} MiB, {share:.0%} of peak",
            *(f"  {side.median / tare.median:.2f}x {side}" for side in ranked),
            sep="\n",
            flush=True,
        )
    return tare, ranked


def chart_row(workload: str, tare: Side, peers: list[Side]) -> chart.Row:
    (pytorch,) = (side for side in peers if side.name.startswith("PyTorch"))
    their_mib = json_of([sys.executable, str(PEERS / "torch_counts.py"), workload])["peak_mib"]
    return chart.Row(
        workload, (tare.median, pytorch.median), (tare.results[-1]["peak_bytes"] / 2**20, their_mib)
    )


def chart_caption(args: argparse.Namespace) -> str:
    processor = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())[0]
    return (
        f"{args.threads} threads of {processor}. PyTorch {version('torch')} is timed in its fastest "
        f"configuration{'' if args.quick else ', torch.compile included'}; its memory is an eager step's."
    )


def main() -> None:
    parser = argparse.ArgumentParser(prog="./run bench --peers", description=__doc__)
    parser.add_argument("workloads", nargs="*", help="default: all that Tare has")
    parser.add_argument("--bench", required=True, help=argparse.SUPPRESS)
    parser.add_argument("--peers", action="store_true", help=argparse.SUPPRESS)
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--rounds", type=int, default=5, choices=range(1, 100), metavar="N")
    parser.add_argument("--seconds", type=int, default=2, help="time spent measuring in each run")
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--precision", choices=PRECISIONS, help="default: automatic")
    parser.add_argument("--batch", type=int, help="default: the workload's own")
    parser.add_argument("--width", type=int, help="of the hidden layers, in percent")
    parser.add_argument("--quick", action="store_true", help="only the first configuration of each peer")
    parser.add_argument("--json", action="store_true")
    parser.add_argument("--chart", type=Path, metavar="FILE.svg", help="also draw Tare beside PyTorch")
    parser.add_argument(
        "--against",
        action="append",
        choices=CONFIGURATIONS,
        help="may be repeated; default: all, or PyTorch where only it can be compared",
    )
    args = parser.parse_args()
    usual, known = (
        subprocess.check_output([args.bench, "--list", *more], text=True).split()
        for more in ([], ["--large"])
    )
    if unknown := set(args.workloads) - set(known):
        parser.error(f"unknown workload {', '.join(sorted(unknown))}; choose from {', '.join(known)}")
    if args.precision == "automatic":  # It is every side's default.
        args.precision = None
    args.shared = [
        f"--{name}={value}"
        for name in ("precision", "batch", "width")
        if (value := getattr(args, name)) is not None
    ]
    args.own = [f"--threads={args.threads}", f"--seconds={args.seconds}", "--json"]
    if args.device != "cpu":
        args.shared.append(f"--device={args.device}")
    else:
        args.own.append("--device=cpu")
    workloads = args.workloads or usual
    if args.against not in (None, ["PyTorch"]) and not all(has_all_peers(name, args) for name in workloads):
        parser.error(f"JAX and Keras have only {', '.join(WORKLOADS)}, on the CPU and at their own sizes")
    if args.chart and (args.shared or "PyTorch" not in (args.against or CONFIGURATIONS)):
        parser.error("--chart needs PyTorch among the peers, on the CPU and at the workloads' own settings")
    kernels = [
        str(Path(args.bench).with_name("kernels")),
        f"--device={args.device}",
        f"--threads={args.threads}",
    ]
    peak = json_of([*kernels, "peak", "--json"])["value"]
    print(f"The peak is {peak:.0f} GFLOP/s", file=sys.stderr if args.json else sys.stdout, flush=True)
    results = {workload: compare(workload, args, peak * 1e9) for workload in workloads}
    if args.chart:
        rows = [chart_row(workload, *sides) for workload, sides in results.items()]
        chart.draw(rows, chart_caption(args), args.chart)


if __name__ == "__main__":
    main()
