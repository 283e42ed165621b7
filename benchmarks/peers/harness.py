"""Command line and timing shared by the *_steps.py scripts.

Each workload runs in a process of its own, so that peak RSS and the time from
process start to the end of the first step belong to that workload alone.
"""

import argparse
import json
import math
import os
import resource
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from typing import Any, SupportsFloat

Step = Callable[[], SupportsFloat]

THREADS = int(os.environ.get("PEERS_THREADS", "2"))
WORKLOADS = [
    "tiny-mlp",
    "deep-mlp",
    "mnist-cnn",
    "audio-conv1d",
    "resnet18",
    "lstm-lm",
    "gru-seq2seq",
    "add-chain",
]
# Only PyTorch has these.
MEDIUM_WORKLOADS = ["gpt", "long-gpt", "vit", "mobilenet", "unet", "wide-mlp", "stacked-lstm"]
LARGE_WORKLOADS = ["resnet50", "large-lstm", "transformer"]
VOCAB = 8000
CHAIN_LENGTH, CHAIN_ELEMENTS = 1000, 10_000_000
_SPAWNED_AT = "PEERS_SPAWNED_AT"


def parser(description: str | None) -> argparse.ArgumentParser:
    p = argparse.ArgumentParser(description=description)
    p.add_argument(
        "workloads", nargs="*", metavar="workload", help="any of: " + ", ".join(WORKLOADS) + " (default: all)"
    )
    p.add_argument("--seconds", type=float, default=2.0, help="time spent measuring")
    return p


def main(
    p: argparse.ArgumentParser, build: Callable[[str, argparse.Namespace], Step], known: list[str] = WORKLOADS
) -> None:
    """Prints one JSON line per workload. build(name, args) returns the step function."""
    args = p.parse_args()
    for name in args.workloads:
        if name not in known:
            p.error(f"unknown workload {name}")
    if _SPAWNED_AT in os.environ:
        name = args.workloads[0]
        options = {k: v for k, v in vars(args).items() if k not in ("workloads", "seconds")}
        result = _measure(name, build(name, args), args.seconds)
        print(json.dumps({"name": name, **result, **options}), flush=True)
        return
    flags = [a for a in sys.argv[1:] if a not in known]
    failed = False
    for name in args.workloads or WORKLOADS:
        env = {**os.environ, "OMP_NUM_THREADS": str(THREADS), _SPAWNED_AT: repr(time.time())}
        failed |= subprocess.run([sys.executable, sys.argv[0], name, *flags], env=env).returncode != 0
    sys.exit(failed)


def _timed(step: Step) -> tuple[float, float]:
    start = time.perf_counter()
    value = float(step())  # float() waits for asynchronous back ends
    return (time.perf_counter() - start) * 1e3, value


def _counters() -> tuple[float, float, int]:
    """Returns (wall seconds, CPU seconds used by others or stolen by the host, own page faults)."""
    with open("/proc/stat") as f:
        user, nice, system, _, _, irq, softirq, steal = map(int, f.readline().split()[1:9])
    busy = (user + nice + system + irq + softirq + steal) / os.sysconf("SC_CLK_TCK")
    own = resource.getrusage(resource.RUSAGE_SELF)
    return time.perf_counter(), busy - own.ru_utime - own.ru_stime, own.ru_minflt


def _window(step: Step, seconds: float, at_least: int) -> dict[str, Any]:
    before = _counters()
    times: list[float] = []
    end = time.perf_counter() + seconds
    while len(times) < at_least or time.perf_counter() < end:
        ms, value = _timed(step)
        times.append(ms)
    wall, others, faults = (b - a for a, b in zip(before, _counters(), strict=True))
    times.sort()
    return {
        "median_ms": round(statistics.median(times), 3),
        "peak_rss_mib": round(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024),
        "p10_ms": round(times[len(times) // 10], 3),
        "p90_ms": round(times[len(times) * 9 // 10], 3),
        "steps": len(times),
        "page_faults_per_step": faults // len(times),
        "cores_used_by_others": round(max(others, 0) / wall, 2),
        "last_value": round(value, 4),
    }


def measure_once(step: Step, seconds: float) -> dict[str, Any]:
    """As ../timing.h does it: four steps to warm up, then at least seven."""
    first_ms, _ = _timed(step)
    for _ in range(3):
        _timed(step)
    result = _window(step, seconds, 7)
    if not math.isfinite(result["last_value"]):
        raise ValueError("the result is not finite")
    return {**result, "first_step_s": round(first_ms / 1e3, 2)}


def _measure(name: str, step: Step, seconds: float) -> dict[str, Any]:
    first_ms, first_value = _timed(step)
    to_first_step = time.time() - float(os.environ[_SPAWNED_AT])
    warm_up, at_least, tries = (0, 2, 1) if name == "add-chain" else (3, 7, 4)
    for _ in range(warm_up):
        _timed(step)
    for _ in range(tries):  # measure again when something else had the CPUs
        result = _window(step, seconds, at_least)
        if result["cores_used_by_others"] <= 0.1:
            break
    if not math.isfinite(result["last_value"]):
        sys.exit(f"{name}: the result is not finite")
    return {
        **result,
        "first_value": round(first_value, 4),
        "first_step_s": round(first_ms / 1e3, 2),
        "start_to_first_step_s": round(to_first_step, 2),
    }
