"""Prints what TensorFlow reads from the TFRecord files in a folder, in the forms that Tare gives.

usage: python tools/formats/tfrecord.py ../shared/data/formats/tfrecord > tests/data/expected/tfrecord.tsv
"""

import sys
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf


def values_of(feature: Any) -> Any:
    kind = feature.WhichOneof("kind")
    dtype = {"float_list": np.float32, "int64_list": np.int64, "bytes_list": object}[kind]
    return np.array(list(getattr(feature, kind).value), dtype)


def fields_of(name: str, values: Any) -> Iterator[tuple[str, Any]]:
    if values.dtype != object:
        yield name, values
        return
    strings = values[..., 0] if values.shape[-1] == 1 else values
    lengths = np.array([len(string) for string in strings.flat], np.int64).reshape(strings.shape)
    padded = b"".join(string.ljust(lengths.max(), b"\0") for string in strings.flat)
    yield name, np.frombuffer(padded, np.uint8).reshape(*strings.shape, -1)
    if strings.ndim > 0:
        yield f"{name}.lengths", lengths


def sample_of(record: bytes) -> Iterator[tuple[str, Any]]:
    example = tf.train.SequenceExample.FromString(record)
    features = {name: values_of(feature) for name, feature in example.context.feature.items()}
    for name, steps in example.feature_lists.feature_list.items():
        features[name] = np.stack([values_of(step) for step in steps.feature])
    for name in sorted(features):
        yield from fields_of(name, features[name])


def main(folder: Path) -> None:
    print("file", "field", "records", "dtype", "first shape", "crc32 of every shape and value", sep="\t")
    for path in sorted(folder.iterdir()):
        columns: dict[str, list[Any]] = {}
        for record in tf.data.TFRecordDataset(str(path), "GZIP" if path.suffix == ".gz" else ""):
            for name, array in sample_of(record.numpy()):
                columns.setdefault(name, []).append(array)
        for name, arrays in columns.items():
            checksum = zlib.crc32(b"".join(str(list(x.shape)).encode() + x.tobytes() for x in arrays))
            print(path.name, name, len(arrays), arrays[0].dtype, list(arrays[0].shape), checksum, sep="\t")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
