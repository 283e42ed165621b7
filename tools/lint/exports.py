"""Checks, with Clang's own reading of the public headers, that the library exports all that they declare."""

import re
import subprocess
import sys
from pathlib import Path


def defined(library: Path) -> set[str]:
    listing = subprocess.run(
        ["nm", "--dynamic", "--defined-only", library], check=True, capture_output=True, text=True
    )
    return {line.split()[-1].split("@")[0] for line in listing.stdout.splitlines()}


def check(root: Path) -> bool:
    print("lint: exports", file=sys.stderr, flush=True)
    includes = [f"-I{folder}" for folder in (root / "include", *root.glob("*/include"))]
    dump = ["-fsyntax-only", "-Xclang", "-ast-dump=json", "-Xclang", "-ast-dump-filter=tare"]
    command = ["clang++-19", "-std=c++20", "-xc++", *includes, *dump, str(root / "include/tare/tare.h")]
    tree = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    declared = set(re.findall(r'"mangledName": "(_ZNK?4tare\w+)"', tree))
    missing = (declared & defined(root / "build/open/libtare.so")) - defined(root / "build/lib/libtare.so")
    for name in sorted(missing):
        print(f"{name} is public, but cmake/Exports.cmake does not export it", file=sys.stderr)
    return bool(declared) and not missing
