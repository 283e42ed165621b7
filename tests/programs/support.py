"""What the tests of the command-line programs share."""

import gzip
import io
import json
import os
import random
import shutil
import struct
import subprocess
import tempfile
import unittest
import zipfile
from pathlib import Path

BUILD = Path(os.environ["TARE_BUILD"])
ROOT = Path(__file__).resolve().parents[2]
SIMULATED_GPU = BUILD / "simulated" / "libtare_cuda_simulated.so"
needs_simulated_gpu = unittest.skipUnless(SIMULATED_GPU.exists(), "built without the CUDA toolkit")
needs_mpi = unittest.skipUnless(
    (BUILD / "lib" / "libtare_mpi.so").exists() and shutil.which("mpirun"), "built without MPI"
)

# Open MPI stays on this machine: shared memory for messages, and the loopback interface to start.
LOCAL_MPI = {
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "self,vader",
    "OMPI_MCA_btl_vader_single_copy_mechanism": "none",
    "OMPI_MCA_oob_tcp_if_include": "lo",
    "PMIX_MCA_ptl_tcp_if_include": "lo",
    "OMPI_MCA_plm": "isolated",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "OMPI_MCA_hwloc_base_binding_policy": "none",
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "HWLOC_COMPONENTS": "-gl,-opencl",
    "ASAN_OPTIONS": "detect_leaks=0",  # MPI itself leaks.
}


def parts_of(path):
    """Of a safetensors file: the bytes before the tensors, then each tensor's in its order, by name."""
    content = path.read_bytes()
    start = 8 + struct.unpack("<Q", content[:8])[0]
    header = json.loads(content[8:start])
    del header["__metadata__"]
    ranges = sorted((entry["data_offsets"], name) for name, entry in header.items())
    return {"": content[:start]} | {name: content[start + a : start + b] for (a, b), name in ranges}


def weights_of(path):
    return {name: part for name, part in parts_of(path).items() if name and not name.startswith("tare.")}


def npy(descr, shape, elements):
    header = repr({"descr": descr, "fortran_order": False, "shape": shape}).encode() + b"\n"
    return b"\x93NUMPY\1\0" + struct.pack("<H", len(header)) + header + elements


def npz(members, method=zipfile.ZIP_STORED):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", method) as archive:
        for name, content in members.items():
            archive.writestr(f"{name}.npy", content)
    return file.getvalue()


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

    def assert_near(self, weights, expected):
        """Both are of float64."""
        self.assertEqual(weights.keys(), expected.keys())
        for name, part in expected.items():
            for (a,), (b,) in zip(*(struct.iter_unpack("<d", x) for x in (weights[name], part)), strict=True):
                self.assertAlmostEqual(a, b, 9, name)

    def run_job(self, ranks, program, *arguments, simulated=False, fails=False, **environment):
        """Under mpirun, on the CPU or on simulated GPUs."""
        environment |= LOCAL_MPI | {"TARE_JOB_FOLDER": tempfile.mkdtemp(dir=self.folder)}
        if simulated:
            environment |= {
                "TARE_CUDA_BACKEND": str(SIMULATED_GPU),
                "TARE_DEVICE": "cuda",
                "TARE_SIMULATED_NCCL_FOLDER": tempfile.mkdtemp(dir=self.folder),
            }
        result = subprocess.run(
            ["mpirun", "--timeout", "900", "-n", str(ranks), BUILD / "bin" / program, *map(str, arguments)],
            cwd=self.folder,
            env={"TARE_SIMULATED_DEVICES": "4"} | self.environment | environment,
            capture_output=True,
            text=True,
            check=False,
        )
        self.assertEqual(result.returncode != 0, fails, result.stdout + result.stderr)
        return result
