"""Steps that run the benchmarks' workloads."""

from collections.abc import Callable
from functools import cache
from typing import Any

from schedule import Round
from steps import Outcome, Step

LARGE = ["resnet50", "large-lstm", "transformer"]
# These are sized for a CPU. The large workloads replace them.
LEFT_OUT = ["gpt", "vit", "mobilenet", "unet", "wide-mlp", "stacked-lstm", "long-gpt"]


@cache
def workloads(this: Round) -> list[str]:
    return [w for w in this.ask("workloads", "bench", "--list", "--large").split() if w not in LEFT_OUT]


def cases(this: Round, *precisions: str) -> list[tuple[str, str]]:
    """Returns each workload in each precision, except add-chain, which precision does not affect."""
    return [(w, p) for p in precisions for w in workloads(this) if w != "add-chain" or p == "automatic"]


def first_step(workload: str, precision: str) -> list[str]:
    return ["bench", workload, "--precision", precision, "--first-step"]


def compiling(name: str, workload: str, precision: str, environment: dict[str, str] | None = None) -> Step:
    """Returns a step that warms the kernel cache, and logs the cuDNN engines that Tare considers."""
    environment = {"TARE_VERBOSITY": "debug"} | (environment or {})
    return Step(f"{name}.compile", first_step(workload, precision), environment, limit=90)


def timing(
    name: str,
    workload: str,
    precision: str,
    use: Callable[[dict[str, Any]], None],
    environment: dict[str, str] | None = None,
) -> Step:
    def then(outcome: Outcome) -> None:
        if "median_ms" in outcome.figures:  # The timings are valid even if the profiling after them failed.
            use(outcome.figures)

    command = ["bench", workload, "--precision", precision, "--seconds", "1", "--json", "--profile"]
    return Step(f"{name}.time", command, environment or {}, alone=True, then=then)
