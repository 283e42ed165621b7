"""Runs one step as a child process, and collects its output."""

import contextlib
import os
import signal
import subprocess
import tempfile
import time
from pathlib import Path

from steps import Outcome, Status, Step

SKIPPED = 77
MOST_OUTPUT = 2 << 20


class Process:
    def __init__(self, step: Step, command: list[str], environment: dict[str, str], scratch: Path) -> None:
        self.step = step
        # Output goes to a file. A pipe could block the child, or block us if a grandchild keeps it open.
        self._output, path = tempfile.mkstemp(dir=scratch)
        os.unlink(path)
        self._lines_end_at = 0
        self._began, self._began_by_the_clock = time.monotonic(), time.time()
        self._child = subprocess.Popen(
            command,
            env=environment,
            cwd=scratch,
            stdin=subprocess.DEVNULL,
            stdout=self._output,
            stderr=subprocess.STDOUT,
            process_group=0,
        )

    def new_lines(self) -> list[str]:
        fresh = os.pread(self._output, MOST_OUTPUT, self._lines_end_at)
        whole = fresh if len(fresh) == MOST_OUTPUT and b"\n" not in fresh else fresh[: fresh.rfind(b"\n") + 1]
        self._lines_end_at += len(whole)
        return whole.decode(errors="replace").splitlines()

    def is_due(self) -> bool:
        return self._child.poll() is not None or time.monotonic() - self._began > self.step.limit

    def end(self) -> Outcome:
        """Kills the process group if it still runs. Does not wait, because a GPU can block an exit."""
        code, seconds = self._child.poll(), time.monotonic() - self._began
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self._child.pid, signal.SIGKILL)
        stat = os.fstat(self._output)
        output = self._read(stat.st_size)
        os.close(self._output)

        status: Status = "FAILED"
        why = ""
        if code is None and (self.step.may_be_slow or seconds <= self.step.limit):
            status, why = "stopped", "out of time"
        elif code is None:
            why = "it hung"
        elif code == SKIPPED:
            status, why = "skipped", output.strip().rpartition("\n")[2][:200]
        elif code != 0:
            why = f"status {code}" if code > 0 else signal.strsignal(-code) or f"signal {-code}"
        else:
            status = "passed"
        return Outcome(status, why, output, seconds, stat.st_mtime - self._began_by_the_clock)

    def _read(self, size: int) -> str:
        if size <= MOST_OUTPUT:
            return os.pread(self._output, size, 0).decode(errors="replace")
        half = MOST_OUTPUT // 2
        ends = (os.pread(self._output, half, at).decode(errors="replace") for at in (0, size - half))
        return "\n[...]\n".join(ends)
