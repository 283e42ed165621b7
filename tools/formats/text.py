"""Prints tests/data/expected/text.tsv: what pandas reads in the CSV and word-vector files of a folder.

usage: text.py FORMATS_FOLDER
"""

import csv
import sys
import zlib
from collections.abc import Iterable
from pathlib import Path

import pandas as pd


def checksum_of_words(words: Iterable[str]) -> int:
    return zlib.crc32("".join(word + "\n" for word in words).encode())


def print_table(path: Path) -> None:
    """A line for each column. Missing numbers count as -1, and missing words as empty."""
    has_header = not path.read_text()[0].isdigit()
    table = pd.read_csv(path, header=0 if has_header else None)
    for number, (name, column) in enumerate(table.items(), 1):
        if pd.api.types.is_numeric_dtype(column):
            checksum = zlib.crc32(column.fillna(-1).to_numpy("<f8").tobytes())
        else:
            checksum = checksum_of_words(column.fillna(""))
        label = name if has_header else number
        print(f"csv/{path.name}", label, len(column), column.isna().sum(), checksum, sep="\t")


def print_vectors(path: Path) -> None:
    has_counts = len(path.read_text(encoding="utf-8").partition("\n")[0].split()) == 2
    table = pd.read_csv(
        path,
        sep=" ",
        header=None,
        index_col=0,
        skiprows=int(has_counts),
        quoting=csv.QUOTE_NONE,
        na_filter=False,
    ).select_dtypes("number")
    name = f"embeddings/{path.name}"
    print(name, "words", len(table), 0, checksum_of_words(table.index), sep="\t")
    print(name, "vectors", table.size, 0, zlib.crc32(table.to_numpy("<f4").tobytes()), sep="\t")


def main() -> None:
    folder = Path(sys.argv[1])
    print("file", "field", "values", "missing", "crc32", sep="\t")
    for path in sorted((folder / "csv").iterdir()):
        print_table(path)
    for path in sorted((folder / "embeddings").iterdir()):
        print_vectors(path)


if __name__ == "__main__":
    main()
