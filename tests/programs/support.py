"""What the tests of the command-line programs share."""

import gzip
import os
import random
import struct
import subprocess
import tempfile
import unittest
from pathlib import Path

BUILD = Path(os.environ["TARE_BUILD"])
ROOT = Path(__file__).resolve().parents[2]
SIMULATED_GPU = BUILD / "simulated" / "libtare_cuda_simulated.so"
needs_simulated_gpu = unittest.skipUnless(SIMULATED_GPU.exists(), "built without the CUDA toolkit")


def write_digits(folder, train=256, test=64, classes=4):
    """Writes MNIST's four files. An image of class c is noise with a bright band at a height given by c."""
    folder.mkdir(parents=True, exist_ok=True)
    rng = random.Random(0)
    for split, count in (("train", train), ("t10k", test)):
        labels = [rng.randrange(classes) for _ in range(count)]
        pixels = bytes(rng.randrange(60) + 190 * (i // 28 // 6 == c) for c in labels for i in range(784))
        images = struct.pack(">4I", 0x803, count, 28, 28) + pixels
        (folder / f"{split}-images-idx3-ubyte.gz").write_bytes(gzip.compress(images))
        (folder / f"{split}-labels-idx1-ubyte.gz").write_bytes(
            gzip.compress(struct.pack(">2I", 0x801, count) + bytes(labels))
        )
    return folder


class ProgramTest(unittest.TestCase):
    """Runs programs in a folder of the test's own."""

    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)
        self.environment = {**os.environ, "TARE_DATASETS": str(self.folder / "datasets")}

    def run_program(self, name, *arguments, status=0, **environment):
        result = subprocess.run(
            [BUILD / "bin" / name, *map(str, arguments)],
            cwd=self.folder,
            env={**self.environment, **environment},
            capture_output=True,
            text=True,
            check=False,
        )
        self.assertEqual(result.returncode, status, result.stdout + result.stderr)
        return result
