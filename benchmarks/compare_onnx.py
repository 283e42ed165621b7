"""Times ONNX models in Tare: training beside our own ResNet-18, and prediction beside ONNX Runtime.
The two sides alternate, in fresh processes."""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from compare import PEERS

# The name, the file that peers/onnx_models.py writes, and the job of our side.
CASES = [
    ("resnet18-train", "resnet18-plain", "train"),
    ("resnet18-predict", "resnet18", "predict"),
    ("resnet18-plain-predict", "resnet18-plain", "predict"),
    ("mobilenet-predict", "mobilenet", "predict"),
    ("minilm-predict", "minilm", "predict"),
]


def milliseconds(command: list[str]) -> float:
    return float(json.loads(subprocess.check_output(command))["median_ms"])


def main() -> None:
    parser = argparse.ArgumentParser(prog="./run onnx", description=__doc__)
    parser.add_argument("cases", nargs="*", help=f"default: {' '.join(case[0] for case in CASES)}")
    parser.add_argument("--bench", required=True, help=argparse.SUPPRESS)
    parser.add_argument("--rounds", type=int, default=5, choices=range(1, 100), metavar="N")
    parser.add_argument("--seconds", default="2", help="time spent measuring each side in each round")
    parser.add_argument("--json", action="store_true")
    args = parser.parse_args()
    if unknown := set(args.cases) - {case[0] for case in CASES}:
        parser.error(f"there is no case named {unknown.pop()}")

    peer = [sys.executable, str(PEERS / "onnx_models.py")]
    for name, model, job in CASES:
        if args.cases and name not in args.cases:
            continue
        with tempfile.TemporaryDirectory() as folder:
            path, inputs = str(Path(folder) / "model.onnx"), str(Path(folder) / "inputs.npz")
            subprocess.run([*peer, path, inputs, "--write", model], check=True, stdout=sys.stderr)
            bench = [args.bench, "--model", path, "--inputs", inputs, "--device", "cpu"]
            other = [*bench, "--job", "train-own"] if job == "train" else [*peer, path, inputs]
            rounds = [
                [milliseconds([*side, "--seconds", args.seconds]) for side in ([*bench, "--job", job], other)]
                for _ in range(args.rounds)
            ]
        ours, theirs = (statistics.median(each[side] for each in rounds) for side in (0, 1))
        ratios = [rival / own for own, rival in rounds]
        if args.json:
            print(json.dumps({"name": name, "median_ms": ours, "peer_ms": theirs, "speedup": theirs / ours}))
        else:
            rival_name = "our own" if job == "train" else "ONNX Runtime"
            spread = f"({min(ratios):.2f} to {max(ratios):.2f})"
            print(
                f"{name:23} {ours:8.1f} ms, {rival_name} {theirs:8.1f} ms: {theirs / ours:.2f}x {spread}",
                flush=True,
            )


if __name__ == "__main__":
    main()
