"""Checks formatting and runs the linters on everything in the repository. ./run lint sets up for it."""

import argparse
import subprocess
import sys
from pathlib import Path

import exports
import layers
import tidy

ROOT = Path(__file__).resolve().parents[2]
TOOLS = Path(sys.executable).parent


def files(*suffixes: str) -> list[Path]:
    """The repository's files, new ones included, that have one of the suffixes; all without any."""
    command = [
        "git",
        "-c",
        f"safe.directory={ROOT}",
        "ls-files",
        "-z",
        "--cached",
        "--others",
        "--exclude-standard",
    ]
    listed = subprocess.run(command, cwd=ROOT, check=True, capture_output=True, text=True).stdout
    paths = (ROOT / name for name in listed.split("\0"))
    return [path for path in paths if path.is_file() and (not suffixes or path.suffix in suffixes)]


def passes(*command: str | Path) -> bool:
    print(f"lint: {Path(command[0]).name}", file=sys.stderr, flush=True)
    return subprocess.run(command, cwd=ROOT, check=False).returncode == 0


def main() -> int:
    parser = argparse.ArgumentParser(prog="./run lint", description=__doc__)
    parser.add_argument(
        "--fix", action="store_true", help="reformat the files instead of checking their format"
    )
    fix = parser.parse_args().fix

    python = files(".py")
    scripts = [
        path
        for path in files()
        if path.suffix == ".sh" or path.read_bytes().startswith(b"#!/usr/bin/env bash")
    ]
    results = [
        passes(
            "clang-format-19",
            *(["-i"] if fix else ["--dry-run", "--Werror"]),
            *files(".h", ".cpp", ".cu", ".cuh"),
        ),
        passes(TOOLS / "ruff", "format", *([] if fix else ["--check"]), *python),
        passes(TOOLS / "ruff", "check", *(["--fix"] if fix else []), *python),
        passes(TOOLS / "mypy", *(path for path in python if not path.is_relative_to(ROOT / "tests"))),
        passes("shellcheck", "--external-sources", *scripts),
        layers.check(ROOT),
        exports.check(ROOT),
        tidy.check(ROOT, files(".cpp", ".cu")),
    ]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
