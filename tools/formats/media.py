"""Prints the shape and CRC-32 of each image and sound in a folder, as Pillow and SciPy read them.

python tools/formats/media.py ../shared/data/formats > tests/data/expected/media.tsv
"""

import sys
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps
from scipy.io import wavfile


def image_views(path: Path) -> Iterator[tuple[str, Any]]:
    image = ImageOps.exif_transpose(Image.open(path))
    if image.mode == "I;16":  # Pillow keeps 16 bits only for grey, and convert() would clip them.
        levels = np.asarray(image)
        yield "full", levels.astype(np.int32)[..., None]
        image = Image.fromarray((levels >> 8).astype(np.uint8))
    colours = image.convert("RGBA")
    yield "1", np.asarray(colours.convert("L"))[..., None]
    yield "4", np.asarray(colours)


def sound_views(path: Path) -> Iterator[tuple[str, Any]]:
    rate, samples = wavfile.read(path)
    if samples.dtype.kind == "u":
        samples = samples / 128 - 1
    elif samples.dtype.kind == "i":
        samples = samples / -float(np.iinfo(samples.dtype).min)
    yield str(rate), samples.astype(np.float32).reshape(len(samples), -1)


def main() -> None:
    root = Path(sys.argv[1])
    for kind, views in (("png", image_views), ("jpeg", image_views), ("wav", sound_views)):
        for path in sorted((root / kind).iterdir()):
            for view, values in views(path):
                shape = "x".join(map(str, values.shape))
                print(path.relative_to(root), view, shape, f"{zlib.crc32(values.tobytes()):08x}", sep="\t")


if __name__ == "__main__":
    main()
