"""Reruns a failed step with one feature turned off at a time, to find the feature at fault."""

from typing import Any

import gtest
from report import Report
from steps import Outcome, Step

SWITCHES = [
    "TARE_CUDA_VMM=0",
    "TARE_DISABLE=graphs",
    "TARE_DISABLE=fuse",
    "TARE_CUDNN_JIT=0",
    "TARE_CUDNN_RNN=0",
    "TARE_CUDNN_NORM=0",
    "TARE_CUDNN_ATTENTION=0",
    "TARE_CUBLAS_EPILOGUE=0",
    "TARE_CUDA_INDEX32=0",
    "TARE_KERNEL_CACHE=off",
]


def result_of(step: Step, outcome: Outcome) -> dict[str, Any]:
    """Returns a step's entry for results.jsonl. A failure's entry includes what a retry needs."""
    result = {"name": step.name, "status": outcome.status, "figures": outcome.figures}
    if outcome.status != "FAILED":
        return result
    tests = gtest.failures_in(outcome.output)
    again = {
        "command": gtest.narrowed(step.command, tests),
        "environment": step.environment,
        "limit": step.limit,
        "at_least": step.at_least,
        "alone": step.alone and bool(tests),  # A retry is not timed, so only tests need to run alone.
    }
    return result | {"again": again}


def retry(report: Report, result: dict[str, Any], attempt: int = 0) -> Step:
    name, again, switch = f"retry.{result['name']}", result["again"], SWITCHES[attempt]

    def follow_up(outcome: Outcome) -> list[Step]:
        if outcome.passed:
            report.say("", f"{name}: passes with {switch}")
        elif outcome.status == "stopped":
            report.say("not run", f"{name}.{switch} (out of time)")
        elif switch == SWITCHES[-1]:
            report.say("FAILED", f"{name}: fails with every switch")
        else:
            return [retry(report, result, attempt + 1)]
        return []

    variable, value = switch.split("=")
    again = again | {"environment": again["environment"] | {variable: value}}
    return Step(f"{name}.{switch}", **again, quiet=True, then=follow_up)
