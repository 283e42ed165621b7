"""The third round: explains failures, looks for faults that tests miss, and times library choices."""

import os
import re
import shutil
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import chain, zip_longest
from typing import Any

import measure
import suites
import timings
from retries import result_of, retry
from schedule import Round, Stage
from steps import Outcome, Step

COOPERATING = "Softmax|Attention|Normalize|Reduce|Sort|Indexing|Assembly"
GENERATING = "Passes|RandomPrograms"
CONVOLVING = ["resnet50", "resnet18", "mnist-cnn", "audio-conv1d"]
# Each switch, and the workloads that it affects.
CHOICES = {
    "TARE_CUDNN_NORM": ["resnet50", "resnet18"],
    "TARE_CUBLAS_EPILOGUE": ["transformer", "deep-mlp"],
    "TARE_CUDNN_ATTENTION": ["transformer"],
    "TARE_CUDNN_RNN": ["large-lstm", "lstm-lm", "gru-seq2seq"],
}


def under_sanitizer(this: Round, program: str, tool: str) -> Iterator[Step]:
    # API errors are not reported, because NVIDIA's libraries make calls that are expected to fail.
    command = [program, "--tool", tool, "--error-exitcode", "1", "--report-api-errors", "no"]
    if tool == "memcheck":  # With one cudaMalloc for each tensor, memcheck knows where each tensor ends.
        families, environment = ".*", {"TARE_CUDA_VMM": "0"}
    else:  # Our kernels are in the namespace tare, or are generated and named tare_fused.
        families, environment = COOPERATING, {}
        command += ["--kernel-name", "kns=tare"]
    like = Step(tool, command, environment, limit=60, may_be_slow=True)
    hot_kernels = ["kernels", "bandwidth", "--mebibytes", "1", "--seconds", "0"]
    yield replace(like, name=f"{tool}.kernels", command=[*command, *hot_kernels])
    yield replace(like, name=f"{tool}.doctor", command=[*command, "tare", "doctor"])
    yield from suites.steps_of(this, like, "compile", GENERATING)
    steps = suites.steps_of(this, like, "ops", families, most=45)
    yield from sorted(steps, key=lambda step: not re.search(COOPERATING, step.name))


def sanitizer(this: Round) -> list[Step]:
    cuda = os.environ.get("CUDA_HOME", "/usr/local/cuda")
    program = shutil.which("compute-sanitizer") or shutil.which(f"{cuda}/bin/compute-sanitizer")
    if not this.on_gpu or program is None:
        return this.skip("sanitizer", "it needs a GPU and compute-sanitizer")
    tools = (under_sanitizer(this, program, tool) for tool in ("memcheck", "racecheck", "synccheck"))
    # Interleave the tools, so that each gets a turn if time is short.
    return [step for step in chain(*zip_longest(*tools)) if step]


def engines(this: Round) -> list[Step]:
    def sum_up(name: str, outcome: Outcome) -> None:
        pattern = r"^= picked (\S+) us, best allowed (\S+) us, best (\S+) us$"
        if rows := re.findall(pattern, outcome.output, re.MULTILINE):
            picked, allowed, best = (sum(map(float, column)) for column in zip(*rows, strict=True))
            this.report.figure(
                f"{name}: {len(rows)} convolutions take {picked:.0f} us as Tare picks, "
                f"{allowed:.0f} us on the best engines that its rules allow, and {best:.0f} us on any"
            )

    if not this.on_gpu:
        return this.skip("engines", "they need a GPU")
    # The probe needs only the convolutions, so skip all other compilation.
    environment = {"TARE_DISABLE": "fuse", "TARE_CUDNN_NORM": "0"}
    commands = {f"engines.{w}.{p}": ["probe_engines", w, p] for p in measure.PRECISIONS for w in CONVOLVING}
    return [
        Step(name, command, environment, limit=110, may_be_slow=True, then=partial(sum_up, name))
        for name, command in commands.items()
    ]


def ranks(this: Round) -> Iterator[Step]:
    like = Step("pair", ["pair"], {"NCCL_DEBUG": "WARN"}, limit=90)  # A rank may wait 30 s to close.
    if this.options.data is not None:
        command = ["pair", "mnist", "--data", str(this.options.data), "--steps", "50"]
        yield Step("pair.mnist", command, {"NCCL_DEBUG": "INFO"})
    yield from suites.steps_of(this, like, "ranks", "Ranks|Sharded|OneRankFails", most=5)


def choices(this: Round) -> Iterator[Step]:
    times: dict[tuple[str, str], float] = {}

    def note(name: str, value: str, figures: dict[str, Any]) -> None:
        times[name, value] = figures["median_ms"]
        if (on := times.get((name, "1"))) and (off := times.get((name, "0"))):
            this.report.figure(f"{name}: {on:.3f} ms with 1, and {off:.3f} ms with 0 ({off / on:.2f}x)")

    if not this.on_gpu:
        yield from this.skip("choices", "they need a GPU")
        return
    sides = [
        (f"choices.{switch}.{workload}.{precision}", workload, precision, switch, value)
        for precision in ("automatic", "mixed_bfloat16")
        for switch, workloads in CHOICES.items()
        for workload in workloads
        for value in "10"
    ]
    for name, workload, precision, switch, value in sides:
        yield timings.compiling(f"{name}.{value}", workload, precision, {switch: value})
    for name, workload, precision, switch, value in sides:
        use = partial(note, name, value)
        yield timings.timing(f"{name}.{value}", workload, precision, use, {switch: value})


def replicas(this: Round) -> Iterator[Step]:
    def scale(outcome: Outcome) -> list[Step]:
        if not re.search(r"^Replicas: \S+ \S", outcome.output, re.MULTILINE):
            return this.skip("replicas.scaling", "it needs two GPUs")
        if not this.on_gpu:
            flags = ["tiny-mlp", "--replicas", "2", "--rounds", "1", "--seconds", "0"]
            return [Step("replicas.scaling", ["scaling", *flags], alone=True, shows=1)]
        flags = ["mnist-cnn", "resnet18", "lstm-lm", "--batch", "1024", "--rounds", "3", "--seconds", "1"]
        steps = [Step("replicas.scaling", ["scaling", *flags], limit=90, alone=True, shows=3)]
        return steps + measure.training(this, "replicas.mnist", "--replicas", "2")

    yield Step("replicas.multi_gpu", ["multi_gpu"], {"NCCL_DEBUG": "WARN"}, alone=True, shows=2, then=scale)


def fitting(this: Round) -> list[Step]:
    command = ["fitting", "resnet18", "--batch", "256", "--rounds", "3", "--seconds", "1"]
    return [Step("fitting", command, alone=True, shows=3)] if this.on_gpu else []


def known_failures(this: Round) -> list[Step]:
    results = this.report.results_of("measure").values()
    return [retry(this.report, result) for result in results if "again" in result]


def unsettled_tests(this: Round) -> list[Step]:
    """Returns the tests that the first round left no result for. In an empty folder, that is every test."""

    def follow_up(step: Step, outcome: Outcome) -> list[Step]:
        rest = [with_retries(other) for other in (step.then(outcome) if step.then else None) or []]
        return [retry(this.report, result_of(step, outcome)), *rest] if outcome.status == "FAILED" else rest

    def with_retries(step: Step) -> Step:
        return replace(step, then=partial(follow_up, step))

    settled = this.report.results_of("measure")
    return [with_retries(step) for step in suites.all_tests(this) if step.name not in settled]


STAGES = [
    Stage("retries", 14, known_failures),
    Stage("sanitizer", 18, sanitizer, most_at_once=8),  # By default compute-sanitizer has only ten ports.
    Stage("engines", 18, engines),
    Stage("two ranks", 10, ranks, most_at_once=2),  # A rank that waits keeps the card busy.
    Stage("choices", 20, choices),
    Stage("replicas", 3, replicas),
    Stage("tests", 15, unsettled_tests),
    Stage("fitting", 2, fitting),
]
