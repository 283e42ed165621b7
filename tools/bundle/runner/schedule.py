"""Runs a round's steps on all cores, within its time.

Each stage gets a share of the time that is left when it begins. Once that is used up, the stage starts no
more steps, and its remaining steps wait until all other stages have had their turn. A running step is stopped
only by its own time limit or by the end of the round.
"""

import contextlib
import os
import re
import time
import traceback
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from process import Process
from report import Report
from retries import result_of
from steps import Outcome, Step

BUNDLE = Path(__file__).resolve().parents[1]
CORES = len(os.sched_getaffinity(0))


@dataclass(frozen=True)
class Options:
    seconds: int
    device: str
    data: Path | None
    only: re.Pattern[str]


@dataclass(frozen=True)
class Stage:
    name: str
    share: int
    steps: Callable[["Round"], Iterable[Step]]
    most_at_once: int = CORES


class Round:
    def __init__(self, options: Options, report: Report, scratch: Path) -> None:
        self.options, self.report, self._scratch = options, report, scratch
        self.on_gpu = options.device == "cuda"
        self._began = time.monotonic()
        self._deadline = self._began + options.seconds - min(options.seconds / 2, 3)
        self._most_at_once = CORES
        self._environment = os.environ | {"TARE_DEVICE": options.device, "TMPDIR": str(scratch)}

    @property
    def seconds_left(self) -> float:
        return self._deadline - time.monotonic()

    def end_now(self) -> None:
        self._deadline = 0

    def wants(self, name: str) -> bool:
        return self.options.only.search(name) is not None

    def skip(self, name: str, why: str) -> list[Step]:
        if self.wants(name):
            self.report.say("skipped", f"{name} ({why})")
        return []

    def ask(self, name: str, *command: str, may_fail: bool = False) -> str:
        """Runs a short command that is needed to plan a stage. Returns its output, or "" if it fails."""
        answers: list[str] = []

        def note(outcome: Outcome) -> None:
            if outcome.passed:
                answers.append(outcome.output)
            elif not may_fail:
                self.report.step(Step(name, list(command)), outcome)

        step = Step(name, list(command), limit=30, quiet=True, then=note)
        if self._run(deque([step]), 1, self._deadline) and not may_fail:
            self.report.say("not run", name)
        return "".join(answers)

    def play(self, stages: list[Stage]) -> None:
        with self._guard("start"):
            self._begin()
        put_off: list[tuple[Stage, deque[Step]]] = []
        for number, stage in enumerate(stages):
            self.report.write(f"\n== {self.report.round_name}: {stage.name}")
            end = time.monotonic() + self.seconds_left * stage.share / sum(s.share for s in stages[number:])
            steps: deque[Step] = deque()
            with self._guard(stage.name):
                steps.extend(
                    step for step in stage.steps(self) if not step.is_optional or self.wants(step.name)
                )
                self._run(steps, stage.most_at_once, end)
            put_off += [(stage, steps)] if steps else []
        for stage, steps in put_off:
            self.report.write(f"\n== {self.report.round_name}: the rest of {stage.name}")
            with self._guard(stage.name):
                self._run(steps, stage.most_at_once, self._deadline)
            for step in steps:
                self.report.say("not run", step.name)
        self.report.sum_up(time.monotonic() - self._began)

    def _begin(self) -> None:
        commit = (BUNDLE / "commit").read_text().strip()
        now = time.strftime("%Y-%m-%d %H:%M:%S UTC", time.gmtime())
        self.report.write(
            f"==== {self.report.round_name}: Tare {commit} on {self.options.device}, {CORES} cores, {now}"
        )
        # Find NVIDIA's libraries once. Otherwise every launch would start Python to search for them, which
        # would inflate the start-up times.
        if found := self.ask("libraries", "printenv", "TARE_NVIDIA_PATH", may_fail=True):
            self._environment["TARE_NVIDIA_PATH"] = found.splitlines()[-1]
        query = ["nvidia-smi", "--query-gpu=memory.total", "--format=csv,noheader,nounits"]
        if self.on_gpu and (mebibytes := re.match(r"\d+", self.ask("memory", *query, may_fail=True))):
            self._most_at_once = max(int(mebibytes[0]) // 4500, 1)  # A large workload needs 4,500 MiB.

    @contextlib.contextmanager
    def _guard(self, name: str) -> Iterator[None]:
        """Reports an exception in the runner itself as a failure, and lets the round continue."""
        try:
            yield
        except Exception:
            self.report.say("FAILED", f"{name} (an error in the runner)")
            self.report.quote(traceback.format_exc(), 8)

    def _run(self, steps: deque[Step], most_at_once: int, last_start: float) -> deque[Step]:
        """Runs steps from the front of the queue, and returns those that there was no time to start."""
        running: list[Process] = []

        def may_start() -> bool:
            return bool(steps) and time.monotonic() < min(last_start, self._deadline)

        def has_room() -> bool:
            is_shared = not steps[0].alone and not any(process.step.alone for process in running)
            return not running or (is_shared and len(running) < min(most_at_once, self._most_at_once))

        while running or may_start():
            while may_start() and has_room():
                step = steps.popleft()
                with self._guard(step.name):
                    running.append(self._start(step))
            time.sleep(0.02)
            for process in list(running):
                is_due = process.is_due() or self.seconds_left <= 0
                self._pass_lines(process)
                if is_due:
                    running.remove(process)
                    with self._guard(process.step.name):
                        steps.extendleft(reversed(self._finish(process)))
        return steps

    def _start(self, step: Step) -> Process:
        cache = self._scratch / "caches" / step.cache
        environment = self._environment | {
            "TARE_KERNEL_CACHE": str(cache / "tare"),
            "CUDA_CACHE_PATH": str(cache / "driver"),
        }
        if not step.alone:
            environment |= {"TARE_THREADS": "2", "OMP_WAIT_POLICY": "passive"}
        command = [str(BUNDLE / "launch"), *step.command] if step.is_ours else step.command
        return Process(step, command, environment | step.environment, self._scratch)

    def _pass_lines(self, process: Process) -> None:
        if process.step.on_line is not None:
            for line in process.new_lines():
                with self._guard(process.step.name):
                    process.step.on_line(line)

    def _finish(self, process: Process) -> list[Step]:
        step, outcome = process.step, process.end()
        for name, least in step.at_least.items():
            if outcome.passed and (outcome.figures.get(name) or 0) < least:
                outcome = replace(outcome, status="FAILED", why=f"{name} is under {least}")
        self.report.step(step, outcome)
        if not step.quiet and outcome.status != "stopped":
            self.report.keep(result_of(step, outcome))
        return list(step.then(outcome) or []) if step.then else []
