"""Checks, with Clang's own reading of the public headers, that the library exports all that they declare."""

import re
import subprocess
import sys
from pathlib import Path


def defined(library: Path, *options: str) -> set[str]:
    """What it defines in one place. Inline functions and templates are weak, and each user compiles them."""
    command = ["nm", "--defined-only", *options, str(library)]
    listing = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    return set(re.findall(r"^\w+ [TDBR] (\w+)$", listing, re.MULTILINE))


def check(root: Path) -> bool:
    print("lint: exports", file=sys.stderr, flush=True)
    includes = [f"-I{folder}" for folder in (root / "include", *root.glob("*/include"))]
    dump = ["-fsyntax-only", "-Xclang", "-ast-dump=json", "-Xclang", "-ast-dump-filter=tare"]
    command = ["clang++-19", "-std=c++20", "-xc++", *includes, *dump, str(root / "include/tare/tare.h")]
    tree = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    declared = set(re.findall(r'"mangledName": "(_ZNK?4tare\w+)"', tree))
    exported = defined(root / "build/lib/libtare.so", "--dynamic")
    missing = (declared & defined(root / "build/libtare_inside_archive.a")) - exported
    for name in sorted(missing):
        print(f"{name} is public, but its declaration lacks TARE_API", file=sys.stderr)
    return bool(declared) and not missing
