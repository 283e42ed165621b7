"""Packs the GPU bundle, unpacks it elsewhere and runs it, so that it works on the day that there is a GPU."""

import os
import subprocess
import tempfile
import unittest
from pathlib import Path

from support import BUILD, ROOT, SIMULATED_GPU, needs_simulated_gpu, write_digits

SANITIZED = "TARE_SANITIZE:STRING=\n" not in (BUILD / "CMakeCache.txt").read_text()


@unittest.skipIf(SANITIZED, "the bundle is made from the release build")
class Bundle(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        folder = tempfile.TemporaryDirectory(prefix="tare bundle ")
        cls.addClassCleanup(folder.cleanup)
        cls.folder = Path(folder.name)
        cls.archive = cls.folder / "bundle.tar.xz"
        subprocess.run([ROOT / "tools/bundle/pack", BUILD, cls.archive], check=True)
        subprocess.run(["tar", "-xf", cls.archive], cwd=cls.folder, check=True)
        cls.bundle = cls.folder / "gpu-bundle"

    def check(self, *arguments, status=0, **environment):
        result = subprocess.run(
            [self.bundle / "check", *arguments],
            cwd=self.folder,
            env=os.environ | environment,
            capture_output=True,
            text=True,
            check=False,
        )
        report = (self.folder / "report.txt").read_text()
        self.assertEqual(result.returncode, status, report + result.stderr)
        return report

    def test_is_small_and_needs_only_the_c_library(self):
        self.assertLess(self.archive.stat().st_size, 30 << 20)
        self.assertEqual([path.name for path in self.bundle.rglob("*simulat*")], [])
        for program in ("mnist", "ops_tests"):
            listing = subprocess.check_output(
                [self.bundle / "launch", "ldd", self.bundle / "bin" / program], text=True
            )
            outside = {
                line.split()[0]
                for line in listing.splitlines()
                if "=>" in line and str(self.bundle) not in line
            }
            glibc = {"libc.so.6", "libm.so.6", "libdl.so.2", "libpthread.so.0", "librt.so.1"}
            self.assertLessEqual(outside, glibc)

    def test_finds_libraries_in_python_wheels(self):
        wheel = self.folder / "site/nvidia/cudnn/lib"
        wheel.mkdir(parents=True)
        environment = os.environ | {"PYTHONPATH": str(self.folder / "site")}
        path = subprocess.check_output(
            [self.bundle / "launch", "printenv", "LD_LIBRARY_PATH"], env=environment, text=True
        )
        self.assertIn(str(wheel), path.split(":"))

    def test_every_stage_runs_on_the_cpu(self):
        report = self.check("--cpu", "--data", write_digits(self.folder / "digits"), CUDA_VISIBLE_DEVICES="")
        for step in (
            "doctor.doctor",
            "tests.ops.Matmul",
            "examples.seq2seq",
            "benchmarks.mnist-cnn",
            "examples.mnist",
            "replicas.distributed.Collectives",
            "replicas.scaling",
        ):
            self.assertIn(f"passed  {step} ", report)
        self.assertIn("skipped sanitizer", report)
        self.assertNotIn("passed  probes", report)

    @needs_simulated_gpu
    def test_a_failure_is_retried_with_each_switch_and_the_run_goes_on(self):
        report = self.check(
            "doctor",
            "examples",
            status=1,
            TARE_CUDA_BACKEND=str(SIMULATED_GPU),
            TARE_SIMULATED_FAILURE="cuMemCreate:1",
        )
        self.assertRegex(
            report, r"(?s)FAILED  doctor.*cuMemCreate.*passes with TARE_CUDA_VMM=0.*skipped examples"
        )


if __name__ == "__main__":
    unittest.main()
