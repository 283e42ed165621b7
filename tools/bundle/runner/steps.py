"""Describes a step, which is one command, and its outcome."""

import json
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, Literal

# The outcome is "stopped" if the step ran out of time through no fault of its own.
Status = Literal["passed", "FAILED", "skipped", "stopped"]


def json_in(line: str) -> dict[str, Any]:
    """Parses a line that is a JSON object. Returns an empty dict for any other line."""
    try:
        return dict(json.loads(line)) if line.startswith("{") else {}
    except ValueError:
        return {}


@dataclass(frozen=True)
class Outcome:
    status: Status
    why: str
    output: str
    seconds: float
    seconds_to_last_output: float

    @property
    def passed(self) -> bool:
        return self.status == "passed"

    @property
    def figures(self) -> dict[str, Any]:
        """The fields of all the JSON lines that the step printed."""
        return {key: value for line in self.output.splitlines() for key, value in json_in(line).items()}


@dataclass(frozen=True)
class Step:
    name: str
    command: list[str]
    environment: dict[str, str] = field(default_factory=dict)
    limit: float = 60  # Seconds after which the step is killed. It counts as hung, unless may_be_slow is set.
    may_be_slow: bool = False
    alone: bool = False  # No other step runs at the same time.
    cache: str = "shared"  # Steps that give the same name share their compiled kernels.
    # The step fails if a figure is below its minimum here.
    at_least: dict[str, float] = field(default_factory=dict)
    shows: int = 0  # How many of the last output lines go into the report if the step passes.
    quiet: bool = False  # The step appears only in the log, not in the report.
    is_ours: bool = True  # The step runs through `launch`, with the bundle's programs and libraries.
    is_optional: bool = True  # --only may filter the step out.
    on_line: Callable[[str], None] | None = None  # Called with each line of output while the step runs.
    # Called with the outcome. It may return more steps to run.
    then: Callable[[Outcome], Iterable["Step"] | None] | None = None
