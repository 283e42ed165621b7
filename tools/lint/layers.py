"""Checks that the subfolders of each module include one another without a cycle. CMake orders the modules."""

import graphlib
import re
import sys
from pathlib import Path

# In these modules a folder may use only those before it.
ORDERS = {
    "core": "base host memory device profile tensor dispatch autograd random",
    "nn": "model layers scoring optimizers weights inference planning step "
    "logs progress checkpoints fit callbacks",
}


def uses_within(source: Path) -> dict[str, set[str]]:
    """For each subfolder of a module's src/, the others whose headers it includes."""
    uses: dict[str, set[str]] = {folder.name: set() for folder in source.iterdir() if folder.is_dir()}
    for folder, used in uses.items():
        for path in (source / folder).rglob("*.*"):
            headers = re.findall(r'^#include "((\w+)/[^"]+)"', path.read_text(), re.MULTILINE)
            used.update(other for header, other in headers if other != folder and (source / header).exists())
    return uses


def faults_in(source: Path) -> list[str]:
    module, uses = source.parent.name, uses_within(source)
    if module not in ORDERS:
        try:
            graphlib.TopologicalSorter(uses).prepare()
        except graphlib.CycleError as error:
            return [f"{module}/src has a cycle of includes: {', '.join(error.args[1])}"]
        return []
    order = ORDERS[module].split()
    if unlisted := sorted(uses.keys() - set(order)):
        return [f"{module}/src/{folder} has no place in tools/lint/layers.py" for folder in unlisted]
    return [
        f"{module}/src/{folder} includes {other}/, which comes after it"
        for folder, used in sorted(uses.items())
        for other in sorted(used)
        if order.index(other) > order.index(folder)
    ]


def check(root: Path) -> bool:
    print("lint: layers", file=sys.stderr, flush=True)
    faults = [fault for source in sorted(root.glob("*/src")) for fault in faults_in(source)]
    for fault in faults:
        print(fault, file=sys.stderr)
    return not faults
