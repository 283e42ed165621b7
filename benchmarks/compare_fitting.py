"""On the CPU: fine-tuning a published model under memory caps, beside PyTorch."""

import argparse
import json
import math
import os
import statistics
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from compare import PEERS

DOCS = Path(__file__).resolve().parents[1] / "docs"
Figures = dict[str, float]


@dataclass
class Job:
    title: str
    cap_mib: int
    lora: bool = False
    offloads: bool = False
    quantizes: bool = False

    def options(self, folder: Path) -> list[str]:
        return [
            f"--memory-limit={self.cap_mib}MiB",
            *(["--offload", str(folder / "state")] if self.offloads else []),
            *(["--quantize"] if self.quantizes else []),
        ]


JOBS = {
    "full": Job("All weights", 1850),
    "offload": Job("All weights, state offloaded", 800, offloads=True),
    "lora": Job("LoRA of rank 8", 400, lora=True),
    "quantized": Job("LoRA on 8-bit weights", 280, lora=True, quantizes=True),
}


def measured(command: list[str]) -> Figures:
    """Its line of JSON, with the process's peak resident memory from its start to its exit."""
    with tempfile.TemporaryFile("w+") as errors:
        process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=errors, text=True)
        output = process.stdout.read() if process.stdout else ""
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode != 0:
            errors.seek(0)
            sys.exit(f"{' '.join(command)} failed:\n{errors.read()}")
    return {**json.loads(output.splitlines()[-1]), "resident_mib": usage.ru_maxrss / 1024}


def run_tare(args: argparse.Namespace, lora: bool, job: Job | None) -> Figures:
    """With a checkpoint and a saved model, since those must keep to the cap too."""
    with tempfile.TemporaryDirectory(dir=args.folder) as name:
        folder = Path(name)
        command = [
            args.tare,
            "finetune",
            args.model,
            str(DOCS / "reference/performance.md"),
            "--device=cpu",
            "--json",
        ]
        command += [f"--steps={args.steps}", *(["--lora=8"] if lora else [])]
        command += ["--validation", str(DOCS / "contributing/architecture.md")] if lora else []
        if job:
            command += ["--checkpoint", str(folder / "saved"), "--output", str(folder / "tuned")]
        return measured(command + (job.options(folder) if job else []))


def pytorch_mib(args: argparse.Namespace, lora: bool) -> float:
    command = [sys.executable, str(PEERS / "torch_text.py"), "finetune", args.model, "--checkpointing"]
    figures = measured([*command, "--steps=2", *(["--lora=8"] if lora else [])])
    return figures["resident_mib"] - figures["import_mib"]


def report(job: Job, runs: list[Figures], plain: list[Figures], theirs: float) -> None:
    ratios = sorted(run["median_ms"] / other["median_ms"] for run, other in zip(runs, plain, strict=True))
    result = f"last loss differs by {abs(runs[0]['train_loss'] - plain[0]['train_loss']):.1e}"
    if job.quantizes:
        ours, exact = math.exp(runs[0]["val_loss"]), math.exp(plain[0]["val_loss"])
        result = f"held-out perplexity {ours:.2f} against {exact:.2f} ({ours / exact - 1:+.2%})"
    print(
        f"{job.title}: cap {job.cap_mib} MiB, process {max(run['resident_mib'] for run in runs):.0f} MiB, "
        f"PyTorch {theirs:.0f} MiB\n"
        f"  {statistics.median(run['median_ms'] for run in runs):.0f} ms a step, "
        f"{statistics.median(ratios):.2f}x ({ratios[0]:.2f} to {ratios[-1]:.2f}) that without a cap; "
        f"{result}; the plan is off by {abs(runs[0]['peak_bytes'] - runs[0]['predicted_bytes']):.0f} bytes",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="./run fitting WORKLOAD times that instead.")
    parser.add_argument("--tare", required=True, help=argparse.SUPPRESS)
    parser.add_argument("--jobs", nargs="+", choices=JOBS, default=list(JOBS))
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--folder", help="for the offloaded state and the checkpoints (default: build/)")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--steps", type=int, default=5)
    args = parser.parse_args()
    args.folder = args.folder or Path(args.tare).parents[1]
    for lora in (False, True):
        jobs = [JOBS[name] for name in args.jobs if JOBS[name].lora == lora]
        if not jobs:
            continue
        rounds = [[run_tare(args, lora, job) for job in [None, *jobs]] for _ in range(args.rounds)]
        theirs = pytorch_mib(args, lora)
        for i, job in enumerate(jobs, 1):
            report(job, [each[i] for each in rounds], [each[0] for each in rounds], theirs)


if __name__ == "__main__":
    main()
