"""Writes the result files. They are appended to after each event, so a crash loses nothing earlier."""

import contextlib
import json
import os
import shlex
from collections import Counter
from pathlib import Path
from typing import Any

from steps import Outcome, Step, json_in

FULL = 15 << 20
# Beyond this size a log keeps only the ends of long outputs, to leave room for later steps.
CROWDED = 10 << 20


class Report:
    def __init__(self, folder: Path, round_name: str) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.round_name = round_name
        self._report = folder / "report.txt"
        self._results = folder / "results.jsonl"
        self._log = folder / f"{round_name}.log"
        self._counts: Counter[str] = Counter()
        self._bad_news: list[str] = []
        for path in (self._report, self._results, self._log):
            path.touch()

    @property
    def has_failures(self) -> bool:
        return self._counts["FAILED"] > 0

    def write(self, line: str) -> None:
        append(self._report, line + "\n")
        with contextlib.suppress(OSError):  # The round goes on even if nobody reads this.
            os.write(1, f"{line}\n".encode(errors="replace"))

    def say(self, verdict: str, text: str) -> None:
        line = f"{verdict:<9}{text}"
        self._counts[verdict] += 1
        if verdict in ("FAILED", "MISSED"):
            self._bad_news.append(line)
        self.write(line)

    def figure(self, text: str, target: str = "", is_met: bool = False) -> None:
        if target:
            self.say("met" if is_met else "MISSED", f"{text} (target: {target})")
        else:
            self.say("", text)

    def quote(self, output: str, lines: int) -> None:
        for line in output.splitlines()[-lines:] if lines else []:
            self.write(f"{'':9}| {line[:200]}")

    def step(self, step: Step, outcome: Outcome) -> None:
        summary = f"{step.name} ({outcome.seconds:.1f} s{', ' if outcome.why else ''}{outcome.why})"
        command = shlex.join([*(f"{k}={v}" for k, v in step.environment.items()), *step.command])
        output = outcome.output[-8000:] if size_of(self._log) > CROWDED else outcome.output
        append(self._log, f"==== {outcome.status} {summary}\n$ {command}\n{output}\n")
        if step.quiet:
            return
        self.say("not run" if outcome.status == "stopped" else outcome.status, summary)
        self.quote(outcome.output, {"passed": step.shows, "FAILED": 20}.get(outcome.status, 0))

    def keep(self, result: dict[str, Any]) -> None:
        append(self._results, json.dumps({"round": self.round_name} | result) + "\n")

    def results_of(self, round_name: str) -> dict[str, dict[str, Any]]:
        """Returns the latest result of each step in that round."""
        results = map(json_in, self._results.read_text(errors="replace").splitlines())
        return {result["name"]: result for result in results if result.get("round") == round_name}

    def sum_up(self, seconds: float) -> None:
        n = self._counts
        self.write(f"\n== {self.round_name}: summary")
        for line in sorted(self._bad_news)[:80]:
            self.write(line[:140])
        self.write(
            f"In {seconds:.0f} s: {n['passed']} passed, {n['FAILED']} failed, {n['skipped']} skipped, "
            f"{n['not run']} not run; {n['met']} targets met, {n['MISSED']} missed.\n"
        )


def size_of(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0


def append(path: Path, text: str) -> None:
    with contextlib.suppress(OSError), path.open("ab") as file:
        file.write(text.encode(errors="replace")[: max(FULL - file.tell(), 0)])
