"""Prints what NumPy reads from the NPY and NPZ files in a folder.

usage: python tools/formats/npy.py ../shared/data/formats/npy > tests/data/expected/npy.tsv
"""

import sys
import zlib
from pathlib import Path

import numpy as np


def main(folder: Path) -> None:
    print("file", "array", "dtype", "shape", "crc32 of the elements in row-major order", sep="\t")
    for path in sorted(folder.iterdir()):
        loaded = np.load(path)
        arrays = {"": loaded} if isinstance(loaded, np.ndarray) else loaded
        for name, array in arrays.items():
            print(path.name, name, array.dtype.name, list(array.shape), zlib.crc32(array.tobytes()), sep="\t")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
