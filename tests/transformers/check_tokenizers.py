"""Compares `tare tokenize` with transformers, for published models, on every code point and on mixed text.

build/peers/bin/python tests/transformers/check_tokenizers.py build/bin/tare [MODEL...] [--speed]
"""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import tokenizers
import transformers

MODELS = [
    "distilbert/distilgpt2",
    "HuggingFaceTB/SmolLM2-135M-Instruct",
    "FacebookAI/roberta-base",
    "sentence-transformers/all-MiniLM-L6-v2",
    "dslim/bert-base-NER",
]
# The reader of lines ends one at these, or refuses them. The suite `models` has texts with them.
NOT_IN_A_LINE = "\n\r\0"
FRAGMENTS = [
    *["the", "The", "tokenizer", "isn't", "WE'LL", "'s", "n", "'", "do not", "1", "2024", "3.14", "\xb2"],
    *[" ", " ", " ", "  ", "\t", "\xa0", "\u3000", "\u180e", "\u200d", "\x04", "\x85", "\ufffd"],
    *[".", ",", "!?", "##", "<|", "_", "\xe9", "e\u0301", "\u0323", "\u0130", "\u03a3", "\u1112\u1161"],
    *["\u4e2d\u6587", "\u0928\u092e\u0938\u094d\u0924\u0947", "\U0001f469\u200d\U0001f52c", "a" * 101],
]


def reference(model: str) -> Any:
    """transformers replaces the pre-tokenizer by that of the class, which loses SmolLM2's Digits."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(model)
    path = transformers.utils.cached_file(
        model, "tokenizer.json", _raise_exceptions_for_missing_entries=False
    )
    if path:
        published = tokenizers.Tokenizer.from_file(path).pre_tokenizer
        if isinstance(published, tokenizers.pre_tokenizers.Sequence):
            tokenizer.backend_tokenizer.pre_tokenizer = published
    return tokenizer


def sweep(stride: int) -> Iterator[str]:
    """Each character beside letters, digits, spaces and a contraction."""
    codes = range(0, 0x110000, stride)
    characters = [
        chr(code) for code in codes if chr(code) not in NOT_IN_A_LINE and not 0xD800 <= code < 0xE000
    ]
    for start in range(0, len(characters), 16):
        yield "".join(f"a{c}b  {c} 1{c}'s " for c in characters[start : start + 16])


def mixed(special: list[str], count: int) -> Iterator[str]:
    choices = random.Random(0).choices
    fragments = FRAGMENTS + special + [token[:-1] for token in special]
    for index in range(count):
        yield "".join(choices(fragments, k=index % 40))


def run_tare(program: str, model: str, lines: list[str]) -> tuple[list[bytes], float]:
    """A line of JSON for each line, and the seconds that it took."""
    with tempfile.NamedTemporaryFile(suffix=".txt") as file:
        Path(file.name).write_bytes("".join(f"{line}\n" for line in lines).encode())
        start = time.perf_counter()
        command = [program, "tokenize", model, file.name, "--json"]
        output = subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout
        return output.splitlines(), time.perf_counter() - start


def count_differences(program: str, model: str, tokenizer: Any, lines: list[str]) -> int:
    differences = 0
    for line, output in zip(lines, run_tare(program, model, lines)[0], strict=True):
        ids, actual = tokenizer(line).input_ids, json.loads(output)
        if actual["ids"] != ids or actual["decoded"] != tokenizer.decode(ids):
            differences += 1
            if differences <= 3:
                print(f"  {line!a}\n    transformers: {ids}\n    tare: {actual!a}")
    return differences


def print_speeds(program: str, model: str, tokenizer: Any) -> None:
    """Tare's time includes starting, loading, decoding and printing. The library's is for encoding alone."""
    pages = sorted((Path(__file__).resolve().parents[2] / "docs").rglob("*.md"))
    lines = [line for page in pages for line in page.read_text().splitlines()] * 10
    megabytes = sum(len(line.encode()) for line in lines) / 1e6
    ours = run_tare(program, model, lines)[1]
    tokenizer.backend_tokenizer.no_padding()
    start = time.perf_counter()
    tokenizer.backend_tokenizer.encode_batch_fast(lines)
    theirs = time.perf_counter() - start
    print(f"  MB/s: tare tokenize {megabytes / ours:.1f}, tokenizers {megabytes / theirs:.1f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", help="the path of `tare`")
    parser.add_argument("models", nargs="*", default=MODELS)
    parser.add_argument("--stride", type=int, default=1, help="take only every Nth code point")
    parser.add_argument("--speed", action="store_true", help="also print speeds on one thread")
    arguments = parser.parse_args()
    os.environ["TOKENIZERS_PARALLELISM"] = "false"
    transformers.logging.set_verbosity_error()
    total = 0
    for model in arguments.models:
        tokenizer = reference(model)
        lines = [*sweep(arguments.stride), *mixed(tokenizer.all_special_tokens, 4000)]
        differences = count_differences(arguments.program, model, tokenizer, lines)
        print(f"{model}: {differences} of {len(lines)} lines differ", flush=True)
        total += differences
        if arguments.speed:
            print_speeds(arguments.program, model, tokenizer)
    sys.exit(1 if total else 0)


if __name__ == "__main__":
    main()
