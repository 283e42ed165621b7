"""On the CPU: the start and a tiny eager op beside the peers, and a step beside a busy process."""

import argparse
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from pathlib import Path

from compare import CONFIGURATIONS, PEERS, json_of


def alternate(sides: dict[str, Callable[[], float]], rounds: int, title: str, unit: str) -> None:
    """Prints each side's median, and its ratio to the first one's."""
    figures: dict[str, list[float]] = {name: [] for name in sides}
    for _ in range(rounds):
        for name, measure in sides.items():
            figures[name].append(measure())
    first = statistics.median(next(iter(figures.values())))
    print(title)
    for name, values in figures.items():
        median = statistics.median(values)
        print(
            f"  {median / first:5.2f}x {name} {median:.3g} {unit} ({min(values):.3g} to {max(values):.3g})",
            flush=True,
        )


def figure(command: list[str], key: str) -> float:
    return float(json_of(command, {"TF_CPP_MIN_LOG_LEVEL": "3"})[key])


def start(programs: Path, rounds: int) -> None:
    def whole_process() -> float:
        began = time.perf_counter()
        subprocess.check_output([programs / "bench", "mnist-cnn", "--first-step", "--device=cpu"])
        return time.perf_counter() - began

    sides: dict[str, Callable[[], float]] = {"Tare": whole_process}
    for peer, (script, _) in CONFIGURATIONS.items():
        sides[peer] = partial(
            figure, [sys.executable, str(PEERS / script), "mnist-cnn", "--seconds=0"], "start_to_first_step_s"
        )
    alternate(sides, rounds, "From the start of a process to the end of its first mnist-cnn step", "s")


def eager(programs: Path, rounds: int) -> None:
    spec = find_spec("torch")
    if spec is None or spec.origin is None:
        sys.exit("PyTorch is not installed")
    torch, program = Path(spec.origin).parent, programs / "torch_eager"
    flags = ["-std=c++20", "-O2", f"-I{torch}/include", f"-L{torch}/lib", f"-Wl,-rpath,{torch}/lib"]
    subprocess.run(
        ["c++", PEERS / "torch_eager.cpp", *flags, "-ltorch_cpu", "-lc10", "-o", program], check=True
    )
    sides: dict[str, Callable[[], float]] = {
        "Tare": partial(figure, [str(programs / "kernels"), "eager", "--json", "--device=cpu"], "value"),
        "libtorch": partial(figure, [str(program)], "value"),
    }
    alternate(sides, rounds, "An eager op on 16 floats, with its gradient", "us")


def beside_a_busy_process(measure: Callable[[], float]) -> float:
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as rival:
        try:
            return measure()
        finally:
            rival.kill()


def busy(programs: Path, rounds: int) -> None:
    for workload in subprocess.check_output([programs / "bench", "--list"], text=True).split():
        alone = partial(figure, [str(programs / "bench"), workload, "--json", "--device=cpu"], "median_ms")
        alternate(
            {"alone": alone, "beside a busy process": partial(beside_a_busy_process, alone)},
            rounds,
            workload,
            "ms",
        )


def main() -> None:
    parts = {part.__name__: part for part in (start, eager, busy)}
    parser = argparse.ArgumentParser(prog="./run overheads", description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(parts)} (default: all)")
    parser.add_argument("--programs", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--rounds", type=int, default=5, choices=range(1, 100), metavar="N")
    args = parser.parse_args()
    if unknown := set(args.parts) - set(parts):
        parser.error(f"unknown part {', '.join(sorted(unknown))}")
    for name in args.parts or parts:
        parts[name](args.programs, args.rounds)


if __name__ == "__main__":
    main()
