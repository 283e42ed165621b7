"""Runs clang-tidy on the files of a finished build, except those that already passed as they are."""

import functools
import hashlib
import json
import os
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

TIDY = "clang-tidy-19"
GCC_ONLY = ("-Wno-restrict",)
# GCC checks deprecations. Clang would report them inside libstdc++ 12's own std::stable_sort.
CLANG_ONLY = ("-Werror", "-Wno-deprecated-declarations")


@dataclass(frozen=True)
class Unit:
    source: Path
    flags: list[str]
    inputs: list[Path]


@functools.cache
def digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def headers_by_object(build: Path) -> dict[str, list[Path]]:
    """What the compiler read for each object file, as Ninja recorded it."""
    listing = subprocess.run(
        ["ninja", "-t", "deps"], cwd=build, check=True, capture_output=True, text=True
    ).stdout
    blocks = (block.splitlines() for block in listing.split("\n\n") if block.strip())
    return {lines[0].split(": #deps")[0]: [build / line.strip() for line in lines[1:]] for lines in blocks}


def units_of(build: Path) -> dict[Path, Unit]:
    """Only what the C++ compiler builds: clang cannot read nvcc's command lines."""
    headers = headers_by_object(build)
    units = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        words = shlex.split(entry["command"])
        if Path(words[0]).name == "nvcc":
            continue
        end = words.index("-o")
        flags = [flag for flag in words[1:end] if flag not in GCC_ONLY]
        units[Path(entry["file"])] = Unit(Path(entry["file"]), flags, headers[words[end + 1]])
    return units


def check(root: Path, sources: list[Path]) -> bool:
    passed = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "tare" / "tidy"
    passed.mkdir(parents=True, exist_ok=True)
    version = subprocess.run([TIDY, "--version"], check=True, capture_output=True, text=True).stdout
    units = units_of(root / "build")

    def check_one(unit: Unit) -> bool:
        inputs = [version, digest(root / ".clang-tidy"), *unit.flags, *map(digest, unit.inputs)]
        # Without the checkout's own path, so that another checkout of the same files is not checked again.
        stamp = passed / hashlib.sha256("\n".join(inputs).replace(str(root), "").encode()).hexdigest()
        if stamp.exists():
            return True
        command = [TIDY, "--quiet", str(unit.source), "--", *unit.flags, *CLANG_ONLY]
        result = subprocess.run(command, cwd=root / "build", check=False, capture_output=True, text=True)
        if result.returncode == 0:
            stamp.touch()
        else:
            print(result.stdout or result.stderr, file=sys.stderr, flush=True)
        return result.returncode == 0

    built = [units[source] for source in sources if source in units]
    print(f"lint: {TIDY} on the {len(built)} of {len(sources)} files that this build has", file=sys.stderr)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        results = list(pool.map(check_one, built))
    return all(results)
