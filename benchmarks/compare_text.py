"""On the CPU: fine-tuning and generation with a published model, beside transformers and llama.cpp."""

import argparse
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from compare import PEERS
from compare_overheads import alternate, figure

PROMPT = ["--prompt", "The lighthouse keeper"]
TEXT = Path(__file__).resolve().parents[1] / "docs/contributing/architecture.md"


def finetuning(args: argparse.Namespace, options: list[str], title: str) -> None:
    ours = [args.tare, "finetune", args.model, str(TEXT), "--steps=4", "--device=cpu", "--json", *options]
    theirs = [sys.executable, str(PEERS / "torch_text.py"), "finetune", args.model, *options]
    sides: dict[str, Callable[[], float]] = {
        "Tare": partial(figure, ours, "median_ms"),
        "transformers": partial(figure, theirs, "median_ms"),
    }
    alternate(sides, args.rounds, title, "ms")


def generation(args: argparse.Namespace) -> None:
    ours = [args.tare, "generate", args.model, *PROMPT, "--device=cpu"]
    commands = {
        "Tare": [*ours, "--tokens=64", "--json"],
        "transformers": [sys.executable, str(PEERS / "torch_text.py"), "generate", args.model, *PROMPT],
    }
    for kind in ("f16", "bf16") if args.llama_bench else ():
        options = [
            "--llama-bench",
            args.llama_bench,
            "--folder",
            str(Path(args.tare).parents[1]),
            "--type",
            kind,
        ]
        commands[f"llama.cpp {kind}"] = [sys.executable, str(PEERS / "llama_cpp.py"), args.model, *options]
    sides: dict[str, Callable[[], float]] = {
        name: partial(figure, command, "tokens_per_second") for name, command in commands.items()
    }
    alternate(sides, args.rounds, "Generating 64 greedy tokens", "tokens/s")

    def whole_process() -> float:
        began = time.perf_counter()
        subprocess.check_output([*ours, "--tokens=1", "--json"])
        return time.perf_counter() - began

    alternate({"Tare": whole_process}, 3 * args.rounds, "A process that generates one token", "s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "jobs", nargs="*", default=["generate", "full", "lora"], help="generate, full or lora"
    )
    parser.add_argument("--tare", required=True, help=argparse.SUPPRESS)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--llama-bench", help="the path of that program of llama.cpp, to time it too")
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    if "generate" in args.jobs:
        generation(args)
    if "full" in args.jobs:
        finetuning(args, [], "A step of AdamW on 2 x 512 tokens")
    if "lora" in args.jobs:
        finetuning(args, ["--lora=8"], "The same with LoRA of rank 8")


if __name__ == "__main__":
    main()
