"""Runs clang-tidy on the compilation units of a finished build that have changed since they last passed."""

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
GCC_ONLY = ("-Wno-restrict", "-Wno-array-bounds", "-Wno-maybe-uninitialized")
# GCC checks deprecations. Clang would report them inside libstdc++ 12's own std::stable_sort.
CLANG_ONLY = ("-Werror", "-Wno-deprecated-declarations")


@dataclass(frozen=True)
class Unit:
    source: Path
    flags: list[str]
    inputs: list[Path]


@functools.cache
def digest(path: Path, root: Path) -> str:
    """Leaves out the checkout's own path, so that another checkout of the same files is not checked again."""
    return hashlib.sha256(path.read_bytes().replace(bytes(root), b"")).hexdigest()


def headers_by_object(build: Path) -> dict[str, list[Path]]:
    """What the compiler read for each object file, as Ninja recorded it."""
    listing = subprocess.run(
        ["ninja", "-t", "deps"], cwd=build, check=True, capture_output=True, text=True
    ).stdout
    blocks = (block.splitlines() for block in listing.split("\n\n") if block.strip())
    return {lines[0].split(": #deps")[0]: [build / line.strip() for line in lines[1:]] for lines in blocks}


def units_of(build: Path) -> list[Unit]:
    """Only what the C++ compiler has built: clang cannot read nvcc's command lines."""
    headers = headers_by_object(build)
    units = []
    for entry in json.loads((build / "compile_commands.json").read_text()):
        words = shlex.split(entry["command"])
        if Path(words[0]).name == "nvcc":
            continue
        end = words.index("-o")
        flags = [flag for flag in words[1:end] if flag not in GCC_ONLY]
        if inputs := headers.get(words[end + 1]):
            units.append(Unit(Path(entry["file"]), flags, [path.resolve() for path in inputs]))
    return units


def check(root: Path, sources: list[Path]) -> bool:
    passed = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "tare" / "tidy"
    passed.mkdir(parents=True, exist_ok=True)
    version = subprocess.run([TIDY, "--version"], check=True, capture_output=True, text=True).stdout

    def check_one(unit: Unit) -> bool:
        inputs = [
            version,
            *unit.flags,
            *(digest(path, root) for path in (root / ".clang-tidy", *unit.inputs)),
        ]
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

    ours = set(sources)
    units = [unit for unit in units_of(root / "build") if ours.intersection(unit.inputs)]
    print(f"lint: {TIDY} on what has changed of {len(units)} units", file=sys.stderr)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        results = list(pool.map(check_one, units))
    return all(results)
