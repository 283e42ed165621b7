"""The second round: compares Tare's speed with PyTorch's, at equal precision."""

import sys
from collections.abc import Iterator
from functools import partial
from typing import Any

import timings
from schedule import BUNDLE, CORES, Round, Stage
from steps import Outcome, Step, json_in

PRECISIONS = ["automatic", "mixed_bfloat16"]


def least_speedup(workload: str, precision: str, mode: str) -> float | None:
    """Returns how many times faster than PyTorch's `mode` Tare should be, or None if there is no target."""
    if (workload, mode) == ("tiny-mlp", "eager"):
        return 5
    if workload == "transformer":
        return 1 if precision == "mixed_bfloat16" else None
    return 1 if workload in [*timings.LARGE, "add-chain"] else 1.2


def jobs_in_order(cases: list[tuple[str, str]]) -> list[str]:
    """Orders the jobs for torch_jobs.py. Profiling may slow later launches, so short steps run first."""
    small = [(w, p) for w, p in cases if w not in [*timings.LARGE, "add-chain"] and p == "automatic"]
    rest = sorted((case for case in cases if case not in small), key=lambda c: c[0] not in timings.LARGE)
    rest.sort(key=lambda case: case[0] == "add-chain")
    return [
        *(f"{w}.{p}.eager" for w, p in cases),
        *(f"{w}.{p}.compiled" for w, p in small),
        *(f"{w}.{p}.eager.profile" for w, p in cases),
        *(f"{w}.{p}.compiled{what}" for w, p in rest for what in ("", ".profile")),
        *(f"{w}.{p}.compiled.profile" for w, p in small),
    ]


class Comparison:
    def __init__(self) -> None:
        self._tare_ms: dict[tuple[str, str], float] = {}
        self._waiting: list[str] = []
        self._current = ""

    def tare(self, this: Round) -> Iterator[Step]:
        def note(case: tuple[str, str], figures: dict[str, Any]) -> None:
            self._tare_ms[case] = figures["median_ms"]
            this.report.figure(f"tare.{'.'.join(case)}: {figures['median_ms']:.3f} ms")

        cases = {f"tare.{w}.{p}": (w, p) for w, p in timings.cases(this, *PRECISIONS)}
        yield from (timings.compiling(name, *case) for name, case in cases.items())
        yield from (timings.timing(name, *case, partial(note, case)) for name, case in cases.items())

    def pytorch(self, this: Round) -> list[Step]:
        jobs = jobs_in_order(timings.cases(this, *PRECISIONS))
        self._waiting = [job for job in jobs if this.wants(f"pytorch.{job}")]
        return self._process(this)

    def _process(self, this: Round) -> list[Step]:
        """Runs all waiting jobs in one process. If a job crashes or hangs, a new process runs the rest."""
        if not self._waiting:
            return []
        script = [sys.executable, "-B", str(BUNDLE / "peers/torch_jobs.py")]
        step = Step(
            "pytorch",
            [*script, "--device", this.options.device, *self._waiting],
            {"PEERS_THREADS": str(CORES), "PYTHONUNBUFFERED": "1"},
            limit=this.options.seconds,
            alone=True,
            is_ours=False,
            is_optional=False,
            on_line=partial(self._read_line, this),
            then=partial(self._after_exit, this),
        )
        return [step]

    def _after_exit(self, this: Round, outcome: Outcome) -> list[Step]:
        culprit, self._current = self._current, ""
        if culprit and outcome.status == "FAILED":
            self._give_up(this, culprit, "it ended the process")
            return self._process(this)
        for job in self._waiting if outcome.status != "skipped" else []:
            this.report.say("not run", f"pytorch.{job}")
        return []

    def _give_up(self, this: Round, job: str, why: str) -> None:
        this.report.say("FAILED", f"pytorch.{job} ({why})")
        self._waiting = [other for other in self._waiting if other not in (job, f"{job}.profile")]

    def _read_line(self, this: Round, line: str) -> None:
        news = json_in(line)
        if "version" in news:
            this.report.figure(f"PyTorch {news['version']}")
        self._current = news.get("begins", self._current)
        if not (job := news.get("ends")):
            return
        self._current = ""
        self._waiting = [other for other in self._waiting if other != job]
        this.report.keep({"name": f"pytorch.{job}", "figures": news})
        if "error" in news:
            self._give_up(this, job, news["error"])
        elif "median_ms" in news:
            self._compare(this, job, news["median_ms"])
        else:
            this.report.say("passed", f"pytorch.{job}")

    def _compare(self, this: Round, job: str, theirs: float) -> None:
        workload, precision, mode = job.split(".")
        text = f"pytorch.{job}: {theirs:.3f} ms"
        if not (ours := self._tare_ms.get((workload, precision))):
            this.report.figure(f"{text}, and Tare has no time")
            return
        least = least_speedup(workload, precision, mode)
        text += f", Tare {ours:.3f} ms, {theirs / ours:.2f}x as fast"
        this.report.figure(text, f"{least}x" if least else "", theirs / ours >= (least or 0))


COMPARISON = Comparison()
STAGES = [Stage("Tare", 35, COMPARISON.tare), Stage("PyTorch", 65, COMPARISON.pytorch)]
