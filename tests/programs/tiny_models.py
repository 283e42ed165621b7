"""Writes tiny random models in the layout of the Hugging Face Hub."""

import json
import math
import random
import re
import struct

from support import ROOT

FIXTURE = (ROOT / "tests/models/transformer_cases.h").read_text()
CASES = {case["name"]: case for case in map(json.loads, re.findall(r'R"\((.*)\)"', FIXTURE))}
GOOD, BAD = ["good", "fine", "great"], ["bad", "poor", "awful"]
SPECIAL = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
WORDS = [*SPECIAL, *GOOD, *BAD, "a", "film", "user", "assistant", ":", ",", "##s"]
WORDS += [f"w{i}" for i in range(32 - len(WORDS))]


def write_model(parent, name):
    folder = parent / name
    folder.mkdir(exist_ok=True)
    (folder / "config.json").write_text(json.dumps(CASES[name]["config"]))
    (folder / "vocab.txt").write_text("\n".join(WORDS) + "\n")
    (folder / "tokenizer_config.json").write_text('{"tokenizer_class": "BertTokenizer"}')
    header, data, rng = {}, b"", random.Random(0)
    for tensor, shape in CASES[name]["tensors"].items():
        is_gain = len(shape) == 1 and tensor.endswith("weight")
        values = [1 if is_gain else rng.gauss(0, 0.1) for _ in range(math.prod(shape))]
        start, data = len(data), data + struct.pack(f"<{len(values)}e", *values)
        header[tensor] = {"dtype": "F16", "shape": shape, "data_offsets": [start, len(data)]}
    text = json.dumps(header).encode()
    (folder / "model.safetensors").write_bytes(struct.pack("<Q", len(text)) + text + data)
