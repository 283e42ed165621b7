"""Checks Tare on this machine's GPU, in one of three rounds. A round continues after a failure.

  measure    doctor, MNIST, kernel bandwidth, the workloads and their start-up times, then the tests
  peers      the workloads compared with PyTorch, both eager and compiled
  diagnose   compute-sanitizer, cuDNN's engines, two NCCL ranks, A/B timings, and retries of what failed

The exit status is 1 if a step failed. Missing a target or running out of time is not a failure.
"""

import argparse
import re
import signal
import sys
import tempfile
from pathlib import Path

import diagnose
import measure
import peers
from report import Report
from schedule import Options, Round

ROUNDS = {"measure": measure.STAGES, "peers": peers.STAGES, "diagnose": diagnose.STAGES}


def parse() -> tuple[str, Path, Options]:
    parser = argparse.ArgumentParser(
        "check", description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("round", choices=ROUNDS)
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="where to write the results")
    parser.add_argument(
        "--seconds", type=int, default=540, metavar="N", help="time limit for the round (default: 540)"
    )
    parser.add_argument("--data", type=Path, metavar="DIR", help="the folder with MNIST's four files")
    parser.add_argument("--only", default="", metavar="REGEX", help="run only steps whose names match")
    parser.add_argument("--cpu", action="store_true", help="use the CPU, to try the bundle itself")
    args = parser.parse_args()
    if args.seconds < 1:
        parser.error("--seconds must be at least 1")
    try:
        only = re.compile(args.only)
    except re.error as error:
        parser.error(f"--only {args.only}: {error}")
    data = args.data.resolve() if args.data else None
    return args.round, args.out, Options(args.seconds, "cpu" if args.cpu else "cuda", data, only)


def main() -> int:
    name, folder, options = parse()
    try:
        report = Report(folder, name)
    except OSError as error:
        print(f"check: cannot write in {folder}: {error}", file=sys.stderr)
        return 2
    with tempfile.TemporaryDirectory(prefix="tare-check-", ignore_cleanup_errors=True) as scratch:
        this = Round(options, report, Path(scratch))
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, lambda *_: this.end_now())
        this.play(ROUNDS[name])
    return 1 if report.has_failures else 0


if __name__ == "__main__":
    sys.exit(main())
