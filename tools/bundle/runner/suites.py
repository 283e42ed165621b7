"""Splits the test suites into small steps, because a GPU fault ends all work in its process."""

import re
from collections.abc import Iterator
from dataclasses import replace

import gtest
from schedule import BUNDLE, Round
from steps import Outcome, Step

PROGRAM = "all_suites"
FIRST = ["ops", "core", "compile", "nn", "workloads", "memory", "pytorch", "scenarios"]
# These exhaust or measure the memory of the card or of the host, or depend on how long things take.
ALONE = re.compile(
    r"Workloads\.|Memory\.WithoutACap|FailedSteps\.TheHostRefuses|Runtime\.|WhyIsItSlow\.|Profiler\.|Feeding\."
)


def all_suites() -> list[str]:
    found = sorted(path.name for path in BUNDLE.glob("suites/*"))
    return [suite for suite in FIRST if suite in found] + [suite for suite in found if suite not in FIRST]


def step_for(this: Round, name: str, program: list[str], tests: list[str], like: Step) -> Step:
    def follow_up(outcome: Outcome) -> list[Step]:
        """A crash or a hang must not hide the tests after it."""
        if failures := gtest.failures_in(outcome.output) if outcome.status == "FAILED" else []:
            this.report.say("", f"{name}: {' '.join(failures)} failed")
        begun = gtest.marked("RUN", outcome.output)
        rest = [test for test in tests if test not in begun]
        return [step_for(this, f"{name}+", program, rest, like)] if failures and rest else []

    command = [*program, *(["--gpu"] if this.on_gpu else []), gtest.FILTER + ":".join(tests)]
    return replace(like, name=name, command=command, then=follow_up)


def steps_of(this: Round, like: Step, suite: str, families: str = ".*", most: int = 25) -> Iterator[Step]:
    """Yields the steps for a suite. `like` supplies their settings, name prefix and command prefix."""
    patterns = ":".join(f"{family}.*" for family in (BUNDLE / "suites" / suite).read_text().split())
    listing = this.ask(f"{like.name}.{suite}", PROGRAM, "--gtest_list_tests", gtest.FILTER + patterns)
    for family, tests in gtest.families_in(listing).items():
        if not re.fullmatch(families, family):
            continue
        name, command = f"{like.name}.{suite}.{family}", [*like.command, PROGRAM]
        shared = [test for test in tests if not ALONE.match(test)]
        count = -(-len(shared) // most)
        for i in range(count):
            yield step_for(this, f"{name}.{i + 1}" if count > 1 else name, command, shared[i::count], like)
        if apart := [test for test in tests if ALONE.match(test)]:
            yield step_for(this, f"{name}.alone", command, apart, replace(like, alone=True))


def all_tests(this: Round) -> list[Step]:
    like = Step("tests", [], {"NCCL_DEBUG": "WARN"}, limit=120)
    steps = [step for suite in all_suites() for step in steps_of(this, like, suite)]
    # Steps that run alone come last, as they leave the other cores idle.
    return sorted(steps, key=lambda step: step.alone)
