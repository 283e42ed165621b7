"""`./run mnist --export`, and `tare predict` on what it saves."""

import gzip
import json
import struct
import subprocess
import sys
import unittest
import zipfile

from support import BUILD, ProgramTest, npy, npz, write_digits


class Predict(ProgramTest):
    def setUp(self):
        super().setUp()
        data = write_digits(self.folder / "digits")
        self.run_program("mnist", "--data", data, "--epochs", 2, "--batch", 32, "--export", "net.onnx")
        pixels = gzip.decompress((data / "t10k-images-idx3-ubyte.gz").read_bytes())[16 : 16 + 5 * 784]
        self.labels = list(gzip.decompress((data / "t10k-labels-idx1-ubyte.gz").read_bytes())[8:13])
        self.images = npy("<f8", (5, 28, 28, 1), b"".join(struct.pack("<d", x / 255) for x in pixels))

    def predict(self, arrays, *operands, status=0):
        (self.folder / "in.npz").write_bytes(npz(arrays))
        operands = operands or ("net.onnx", "in.npz")
        return self.run_program("tare", "predict", *operands, "--output", "out.npz", "--json", status=status)

    def test_the_exported_network_classifies_another_batch(self):
        self.assertGreater(json.loads(self.predict({"input": self.images}).stdout)["median_ms"], 0)
        scores = struct.unpack("<50f", zipfile.ZipFile(self.folder / "out.npz").read("output.npy")[-200:])
        rows = [scores[i : i + 10] for i in range(0, 50, 10)]
        self.assertEqual([row.index(max(row)) for row in rows], self.labels)

    def test_mistakes_are_named_and_write_nothing(self):
        self.assertIn("takes 'input'", self.predict({"a": self.images, "b": self.images}, status=1).stderr)
        flat = npy("<f4", (2, 3), bytes(24))
        self.assertIn("takes [batch, 28, 28, 1]", self.predict({"input": flat}, status=1).stderr)
        self.assertIn("NumPy arrays", self.predict({"input": flat}, "in.npz", "net.onnx", status=1).stderr)
        self.assertFalse((self.folder / "out.npz").exists())


class Loading(unittest.TestCase):
    def test_python_can_load_the_library_after_another_has_used_the_standard_one(self):
        # Its thread-locals then have their place, which a library cannot ask to be a fixed one.
        code = (
            "import ctypes, sys; standard = ctypes.CDLL('libstdc++.so.6');"
            "standard.__cxa_get_globals(); ctypes.CDLL(sys.argv[1])"
        )
        library = BUILD / "lib" / "libtare.so"
        if b"libasan" in library.read_bytes():
            self.skipTest("a sanitizer's runtime must be loaded first")
        subprocess.run([sys.executable, "-c", code, library], check=True)


if __name__ == "__main__":
    unittest.main()
