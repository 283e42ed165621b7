"""Times and profiles many PyTorch steps in one process, for the GPU bundle.

A job is WORKLOAD.PRECISION.MODE, where the mode is eager or compiled, and with .profile at its end it prints
the time of each op instead. A line of JSON comes before each job, and another after it.
"""

import argparse
import faulthandler
import gc
import importlib.util
import json
import sys
import traceback
from functools import lru_cache
from typing import Any

import harness
import torch_steps

SKIPPED = 77


@lru_cache(maxsize=1)  # A profile that follows a timing needs no second compilation.
def step_of(workload: str, precision: str, mode: str, device: str) -> harness.Step:
    import torch

    if mode == "compiled":
        # All workloads share one function, which would otherwise be compiled for dynamic shapes, and in the
        # end not at all.
        torch.compiler.reset()
    gc.collect()
    torch.cuda.empty_cache()
    flags = ["--optimizer=fused", "--channels-last", f"--precision={precision}", f"--device={device}"]
    flags += ["--compile"] if mode == "compiled" else []
    return torch_steps.build(workload, torch_steps.parser().parse_args(flags))


def print_profile(step: harness.Step, device: str) -> None:
    from torch.profiler import ProfilerActivity, profile

    for _ in range(4):
        float(step())
    on_gpu = [ProfilerActivity.CUDA] if device == "cuda" else []
    with profile(activities=[ProfilerActivity.CPU, *on_gpu]) as profiler:
        for _ in range(3):
            float(step())
    order = "self_device_time_total" if on_gpu else "self_cpu_time_total"
    table = profiler.key_averages().table(sort_by=order, row_limit=40, max_name_column_width=100)
    print("3 steps:", table, sep="\n")


def do(job: str, args: argparse.Namespace) -> dict[str, Any]:
    workload, precision, mode, *profiles = job.split(".")
    step = step_of(workload, precision, mode, args.device)
    if not profiles:
        return harness.measure_once(step, args.seconds)
    print_profile(step, args.device)
    return {}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="+")
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--seconds", type=float, default=1, help="time spent measuring each")
    parser.add_argument("--limit", type=float, default=150, help="a job that takes longer ends the process")
    args = parser.parse_args()
    if importlib.util.find_spec("torch") is None:
        print(f"{sys.executable} has no PyTorch")
        return SKIPPED
    import torch

    if args.device == "cuda" and not torch.cuda.is_available():
        print(f"PyTorch {torch.__version__} finds no GPU")
        return SKIPPED
    print(json.dumps({"version": f"{torch.__version__}, cuDNN {torch.backends.cudnn.version()}"}))
    for job in args.jobs:
        print("\n" + json.dumps({"begins": job}), flush=True)
        faulthandler.dump_traceback_later(args.limit, exit=True)
        try:
            result = do(job, args)
        except Exception as error:
            traceback.print_exc()
            if args.device == "cuda":
                torch.cuda.synchronize()  # If the GPU is lost to this process, the rest needs another.
            result = {"error": repr(error)[:300]}
        print("\n" + json.dumps({"ends": job, **result}), flush=True)
    return 0


if __name__ == "__main__":
    sys.exit(main())
