"""A step is one command. This says what it is, and what came of it."""

import json
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, Literal

# The outcome is "stopped" if the step ran out of time through no fault of its own.
Status = Literal["passed", "FAILED", "skipped", "stopped"]


def json_in(line: str) -> dict[str, Any]:
    """Empty for any other line."""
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
        """The fields of the lines of JSON that it printed."""
        return {key: value for line in self.output.splitlines() for key, value in json_in(line).items()}


@dataclass(frozen=True)
class Step:
    name: str
    command: list[str]
    environment: dict[str, str] = field(default_factory=dict)
    limit: float = 60  # After so many seconds it has hung, unless it may be slow.
    may_be_slow: bool = False
    alone: bool = False  # Nothing else runs beside it.
    cache: str = "shared"  # Steps that give the same name share their compiled kernels.
    at_least: dict[str, float] = field(default_factory=dict)  # It fails if one of these figures is lower.
    shows: int = 0  # So many of its last lines go into the report if it passes.
    quiet: bool = False  # It goes only into the log.
    is_ours: bool = True  # It gets the bundle's programs and libraries.
    is_optional: bool = True  # --only may leave it out.
    on_line: Callable[[str], None] | None = None  # Called while it runs.
    then: Callable[[Outcome], Iterable["Step"] | None] | None = None  # It may give more steps to run.
