"""The first round: whether Tare works on the card, and how fast."""

import shutil
from collections.abc import Iterator
from functools import partial
from typing import Any

import suites
import timings
from schedule import Round, Stage
from steps import Outcome, Step, json_in

PRECISIONS = ["automatic", "mixed_bfloat16", "full"]
ACCURACY = 0.987
PERCENT_OF_COPY = 80
SECONDS_TO_START = 1


def doctor(this: Round) -> Iterator[Step]:
    yield Step("doctor", ["tare", "doctor"], shows=60)
    if this.on_gpu and shutil.which("nvidia-smi"):
        yield Step("nvidia-smi", ["nvidia-smi"], limit=20, shows=30, is_ours=False)
    if this.on_gpu:
        yield Step("card", ["probe_card"], limit=20)


def say_plan(this: Round, name: str, figures: dict[str, Any]) -> None:
    plan, peak = figures["predicted_bytes"], figures["peak_bytes"]
    this.report.figure(f"{name}: planned {plan:,} bytes, peak {peak:,}", "equal", plan == peak)


def training(this: Round, name: str, *flags: str, alone: bool = True) -> list[Step]:
    def then(outcome: Outcome) -> None:
        if "test_accuracy" in (figures := outcome.figures):
            text = f"{name}: {figures['test_accuracy']:.2%} after {figures['seconds']:.1f} s of training"
            this.report.figure(text, f"{ACCURACY:.1%}", figures["test_accuracy"] >= ACCURACY)
            say_plan(this, name, figures)

    if this.options.data is None:
        return this.skip(name, "it needs --data")
    command = ["mnist", "--data", str(this.options.data), "--json", *flags]
    limit = 90 if this.on_gpu else 400
    return [Step(name, command, limit=limit, alone=alone, at_least={"test_accuracy": ACCURACY}, then=then)]


def kernels(this: Round) -> Iterator[Step]:
    def say(line: str) -> None:
        if not (figure := json_in(line)):
            return
        name, value = f"kernels.{figure['name']}", figure["value"] or 0
        if figure["unit"].startswith("%"):
            text = f"{name}: {value:.1f}% of a copy's bandwidth"
            this.report.figure(text, f"{PERCENT_OF_COPY}%", value >= PERCENT_OF_COPY)
        else:
            this.report.figure(f"{name}: {value:.1f} {figure['unit']}")

    # Each timing includes a device synchronisation, so the tensors must be large enough to hide its cost.
    size = ["--mebibytes", "1024"] if this.on_gpu else ["--mebibytes", "16", "--seconds", "0"]
    yield Step("kernels", ["kernels", "--json", *size], limit=90, alone=True, on_line=say)


def workloads(this: Round) -> Iterator[Step]:
    def say(name: str, figures: dict[str, Any]) -> None:
        spread = f"middle 80%: {figures['p10_ms']:.3f} to {figures['p90_ms']:.3f}"
        this.report.figure(f"{name}: {figures['median_ms']:.3f} ms ({spread}), {figures['kernels']} kernels")
        say_plan(this, name, figures)

    cases = {f"bench.{w}.{p}": (w, p) for w, p in timings.cases(this, *PRECISIONS)}
    yield from (timings.compiling(name, *case) for name, case in cases.items())
    yield from (timings.timing(name, *case, partial(say, name)) for name, case in cases.items())


def start(this: Round, workload: str, is_first: bool = True) -> Step:
    name = f"start.{workload}.{'first' if is_first else 'second'}"

    def then(outcome: Outcome) -> list[Step]:
        if not outcome.passed:
            return []
        seconds = outcome.seconds_to_last_output
        target = "" if is_first else f"{SECONDS_TO_START} s"
        text = f"{name}: {seconds:.2f} s to the end of the first step"
        this.report.figure(text, target, seconds <= SECONDS_TO_START)
        return [start(this, workload, is_first=False)] if is_first else []

    return Step(name, timings.first_step(workload, "automatic"), alone=True, cache=workload, then=then)


def tests(this: Round) -> list[Step]:
    steps = suites.all_tests(this)
    if this.on_gpu:
        steps += training(this, "mnist.mixed_float16", "--precision", "mixed_float16", alone=False)
    return sorted(steps, key=lambda step: step.alone)


STAGES = [
    Stage("doctor", 4, doctor),
    Stage("mnist", 5, lambda this: training(this, "mnist")),
    Stage("kernels", 8, kernels),
    Stage("workloads", 32, workloads),
    Stage("starts", 11, lambda this: [start(this, workload) for workload in timings.workloads(this)]),
    Stage("tests", 40, tests),
]
