"""Runs the GPU bundle, so that it works on the day that there is a GPU.

`Packed` runs some steps of each kind with the real programs. `Runner` plays whole rounds with stand-ins.
"""

import json
import os
import re
import shutil
import signal
import subprocess
import tempfile
import time
import unittest
from pathlib import Path

from support import BUILD, ROOT, SIMULATED_GPU, needs_simulated_gpu, write_digits

SANITIZED = "TARE_SANITIZE:STRING=\n" not in (BUILD / "CMakeCache.txt").read_text()
LONG = 3000  # No test comes near so many seconds.

NVIDIA_SMI = '[[ $* == *memory.total* ]] && echo 81559 || echo "A stand-in card"'
SANITIZER = 'while [[ $1 == --* ]]; do shift 2; done; exec "$@"'
PROGRAMS = {
    "tare": "echo healthy",
    "probe_card": "echo {}",
    "probe_engines": "for _ in 1 2; do echo '= picked 30.0 us, best allowed 20.0 us, best 10.0 us'; done",
    "multi_gpu": "echo Replicas: cuda:0 cuda:1",
    "scaling": "echo scales",
    "fitting": "echo fits",
    "mnist": """echo '{"test_accuracy": '"${ACCURACY:-0.99}"', "seconds": 3,' \\
                     '"predicted_bytes": 8, "peak_bytes": 8}'""",
    "kernels": """echo '{"name": "add", "value": 95, "unit": "% of that"}'
                  echo '{"name": "gather", "value": 70, "unit": "% of that"}'""",
    "bench": """[[ $1 != --list ]] || exec echo tiny-mlp resnet50
                [[ ${TARE_CUDNN_NORM:-} == 0 ]] && time=3 || time=2
                echo '{"median_ms": '$time', "p10_ms": 1, "p90_ms": 4, "kernels": 5,' \\
                     '"predicted_bytes": 8, "peak_bytes": 9}'""",
    # With CRASH, the second of three tests ends the process unless fusion is off.
    "all_suites": """family=${2#*=}
                     [[ $1 != --gtest_list_tests ]] || exec printf '%s\\n  a\\n  b\\n  c\\n' "${family%?}"
                     for test in $(tr : ' ' <<<"${*##*=}"); do
                       [[ $test != --gpu ]] || continue
                       echo "[ RUN      ] $test"
                       [[ $test != Reduce.b || -z ${CRASH:-} || ${TARE_DISABLE:-} == fuse ]] || kill -KILL $$
                       echo "[       OK ] $test (0 ms)"
                     done""",
}
SUITES = {"ops": "Reduce", "compile": "Passes", "ranks": "Ranks"}
TORCH_JOBS = """
import json, os, sys
for job in sys.argv[3:]:
    print(json.dumps({"begins": job}))
    if job == os.environ.get("CRASH"):
        sys.exit(1)
    print(json.dumps({"ends": job} | ({} if job.endswith("profile") else {"median_ms": 6})))
"""


def write_script(path, body):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/bash\n{body}\n")
    path.chmod(0o755)


class BundleTest(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory(prefix="tare check ")
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)
        self.out = self.folder / "out"
        write_script(self.folder / "tools/nvidia-smi", NVIDIA_SMI)
        write_script(self.folder / "tools/compute-sanitizer", SANITIZER)
        self.environment = os.environ | {"PATH": f"{self.folder / 'tools'}:{os.environ['PATH']}"}

    def check(self, *arguments, status=0, seconds=LONG, **environment):
        """Gives what the round has added to the report."""
        result = subprocess.run(
            [self.bundle / "check", *arguments, "--out", "out", "--seconds", str(seconds)],
            cwd=self.folder,
            env=self.environment | environment,
            capture_output=True,
            text=True,
            check=False,
        )
        self.assertEqual(result.returncode, status, result.stdout + result.stderr)
        self.assertTrue((self.out / "report.txt").read_text().endswith(result.stdout))
        self.assertNotIn("an error in the runner", result.stdout)
        return result.stdout

    def assert_lines(self, report, *patterns):
        """In this order."""
        rest = report
        for pattern in patterns:
            found = re.search(rf"^ *{pattern}", rest, re.MULTILINE)
            self.assertIsNotNone(found, f"{pattern} is missing from:\n{report}")
            rest = rest[found.end() :]

    def log(self, name):
        return (self.out / f"{name}.log").read_text()


class Runner(BundleTest):
    def setUp(self):
        super().setUp()
        self.bundle = self.folder / "gpu-bundle"
        shutil.copytree(ROOT / "tools/bundle", self.bundle)
        for name, body in PROGRAMS.items():
            write_script(self.bundle / "bin" / name, body)
        (self.bundle / "suites").mkdir()
        for suite, family in SUITES.items():
            (self.bundle / "suites" / suite).write_text(family)
        shutil.move(self.bundle / "pair", self.bundle / "bin")
        (self.bundle / "commit").write_text("1234567\n")
        (self.bundle / "peers").mkdir()
        (self.bundle / "peers/torch_jobs.py").write_text(TORCH_JOBS)

    def test_three_rounds_share_a_folder(self):
        self.assert_lines(
            self.check("measure", "--data", "digits"),
            "passed +doctor",
            r"met +mnist: 99.00%",
            r"met +kernels.add: 95",
            r"MISSED +kernels.gather: 70",
            r"bench.resnet50.mixed_bfloat16: 2.000 ms",
            r"MISSED +bench.resnet50.full: planned 8 bytes, peak 9",
            r"start.resnet50.first: \d",
            r"(met|MISSED) +start.resnet50.second: .*target: 1 s",
            "passed +tests.ops.Reduce",
            r"In \d+ s: \d+ passed, 0 failed, 0 skipped, 0 not run",
        )
        self.assert_lines(
            self.check("peers"),
            r"MISSED +pytorch.tiny-mlp.automatic.eager: .* 3.00x as fast \(target: 5x",
            r"met +pytorch.resnet50.mixed_bfloat16.eager",
            r"met +pytorch.tiny-mlp.automatic.compiled: .*target: 1.2x",
            r"passed +pytorch.resnet50.automatic.compiled.profile",
        )
        report = self.check("diagnose", "--data", "digits")
        self.assert_lines(
            report,
            "passed +racecheck.ops.Reduce",
            "engines.resnet50.full: 2 convolutions take 60 us as Tare picks, 40 us .* 20 us on any",
            "passed +pair.ranks.Ranks",
            "choices.TARE_CUDNN_NORM.resnet50.automatic: 2.000 ms with 1, and 3.000 ms with 0",
            "passed +replicas.mnist",
        )
        self.assertNotIn("tests.ops", report, "the first round has settled them")
        self.assertRegex(self.log("diagnose"), r"TARE_CUDA_VMM=0 .* --tool memcheck .* all_suites .*=Reduce")
        self.assertRegex(self.log("diagnose"), r"--tool synccheck .*kns=tare all_suites .*=Passes")
        self.assertEqual(self.log("peers").count("torch_jobs.py"), 1)
        self.assert_lines(
            (self.out / "report.txt").read_text(), "==== measure", "==== peers", "==== diagnose"
        )
        self.assertEqual([path.is_file() for path in self.out.iterdir()], [True] * 5)

    def test_the_cpu_skips_what_needs_a_gpu(self):
        self.assert_lines(
            self.check("measure", "--cpu"), r"skipped +mnist \(it needs --data", "passed +tests"
        )
        self.assert_lines(self.check("diagnose", "--cpu"), "skipped +sanitizer", "passed +replicas.scaling")

    def test_a_crash_spares_later_tests_and_is_retried_until_a_switch_helps(self):
        report = self.check("measure", "--only", "tests", status=1, CRASH="1")
        self.assert_lines(
            report, "FAILED +tests.ops.Reduce ", ".* Reduce.b failed", r"passed +tests.ops.Reduce\+"
        )
        report = self.check("diagnose", "--only", "tests", CRASH="1")
        self.assert_lines(report, "retry.tests.ops.Reduce: passes with TARE_DISABLE=fuse")
        self.assertEqual(self.log("diagnose").count("--gtest_filter=Reduce.b\n"), 3)

    def test_an_empty_folder_makes_diagnose_run_the_tests(self):
        report = self.check("diagnose", "--only", "tests", status=1, CRASH="1")
        self.assert_lines(report, "FAILED +tests.ops.Reduce ", "retry.*passes with TARE_DISABLE=fuse")

    def test_a_low_accuracy_fails_and_each_switch_is_tried_once(self):
        arguments = ("--only", r"^(retry\.)?mnist($|\.TARE)", "--data", "digits")
        report = self.check("measure", *arguments, status=1, ACCURACY="0.98")
        self.assert_lines(report, "FAILED +mnist .*under 0.987", "MISSED +mnist: 98.00%")
        report = self.check("diagnose", *arguments, status=1, ACCURACY="0.98")
        self.assert_lines(report, "FAILED +retry.mnist: fails with every switch")
        self.assertEqual(self.log("diagnose").count("==== FAILED retry.mnist"), 10)

    def test_pytorch_goes_on_after_a_crash(self):
        report = self.check("peers", status=1, CRASH="tiny-mlp.automatic.compiled")
        self.assert_lines(
            report,
            "FAILED +pytorch.tiny-mlp.automatic.compiled ",
            "met +pytorch.resnet50.automatic.compiled:",
        )

    def test_a_hang_ends_with_the_round_and_the_rest_is_not_run(self):
        write_script(self.bundle / "bin/mnist", f"trap '' TERM; sleep {LONG}")
        began = time.monotonic()
        report = self.check("measure", "--data", "digits", "--only", "mnist$|kernels", seconds=4)
        self.assertLess(time.monotonic() - began, 60)
        self.assert_lines(report, "not run +mnist", "not run +kernels", r"In \d+ s: 0 passed, 0 failed")

    def test_a_signal_ends_the_steps_and_completes_the_report(self):
        os.mkfifo(alive := self.folder / "alive")
        write_script(self.bundle / "bin/tare", f"sleep {LONG} >'{alive}' & wait")
        command = [self.bundle / "check", "measure", "--out", self.out, "--seconds", str(LONG)]
        with subprocess.Popen(command, env=self.environment, stdout=subprocess.DEVNULL) as check:
            with alive.open() as pipe:
                check.send_signal(signal.SIGTERM)
                pipe.read()  # It ends with the step's child.
            check.wait()
        self.assert_lines((self.out / "report.txt").read_text(), "not run +doctor", r"In \d+ s")

    def test_floods_and_garbage_are_survived(self):
        flood = "printf '\\xff{\\n{1\\n'; head -c 9000000 /dev/zero; echo; echo last words"
        write_script(self.bundle / "bin/probe_engines", flood)
        self.check("diagnose", "--only", "engines")
        self.assertLess(max(path.stat().st_size for path in self.out.iterdir()), 16 << 20)
        self.assertEqual(self.log("diagnose").count("last words"), 12)

    def test_missing_programs_are_failures_like_any_other(self):
        for program in (self.bundle / "bin").iterdir():
            write_script(program, "echo no such library; exit 127")
        for name in ("measure", "peers", "diagnose"):
            self.assert_lines(self.check(name, status=1), r"\| no such library", r"In \d+ s")


@unittest.skipIf(SANITIZED, "the bundle is made from the release build")
@needs_simulated_gpu
class Packed(BundleTest):
    @classmethod
    def setUpClass(cls):
        folder = tempfile.TemporaryDirectory(prefix="tare bundle ")
        cls.addClassCleanup(folder.cleanup)
        cls.archive = Path(folder.name) / "bundle.tar.xz"
        subprocess.run([ROOT / "tools/bundle/pack", BUILD, cls.archive], check=True)
        subprocess.run(["tar", "-xf", cls.archive], cwd=folder.name, check=True)
        cls.bundle = Path(folder.name) / "gpu-bundle"

    def simulated(self, *arguments, **environment):
        return self.check(*arguments, TARE_CUDA_BACKEND=str(SIMULATED_GPU), **environment)

    def test_is_small_and_needs_only_the_c_library(self):
        self.assertLess(self.archive.stat().st_size, 30 << 20)
        self.assertEqual([path.name for path in self.bundle.rglob("*simulat*")], [])
        theirs = r"lib(c|m|dl|pthread|rt|cudart|cublas|cublasLt|cudnn|cufft|nvrtc)\.so"
        for path in [*self.bundle.glob("bin/*"), *self.bundle.glob("lib/libtare*")]:
            command = [self.bundle / "launch", "ldd", path]
            for line in subprocess.run(
                command, capture_output=True, text=True, check=False
            ).stdout.splitlines():
                if "=>" in line and str(self.bundle) not in line:
                    self.assertRegex(line.split()[0], theirs, path.name)

    def test_each_suite_has_the_tests_of_its_own_program_and_no_others(self):
        def listed(*command):
            listing = subprocess.check_output([*command, "--gtest_list_tests"], text=True)
            return sorted(line.split()[0] for line in listing.splitlines())

        for program in BUILD.glob("bin/*_tests"):
            with self.subTest(program.name):
                families = (self.bundle / "suites" / program.name.removesuffix("_tests")).read_text().split()
                selection = "--gtest_filter=" + ":".join(f"{family}.*" for family in families)
                self.assertEqual(listed(self.bundle / "launch", "all_suites", selection), listed(program))

    def test_finds_libraries_in_python_wheels(self):
        wheel = self.folder / "site/nvidia/cudnn/lib"
        wheel.mkdir(parents=True)
        environment = os.environ | {"PYTHONPATH": str(self.folder / "site")}
        command = [self.bundle / "launch", "printenv", "LD_LIBRARY_PATH"]
        self.assertIn(str(wheel), subprocess.check_output(command, env=environment, text=True).split(":"))

    def test_measures_on_the_cpu(self):
        data = write_digits(self.folder / "digits", train=1024)
        only = "doctor|^mnist|kernels|tiny-mlp|tests.ops.Cumsum|tests.core.Memory"
        self.assert_lines(
            self.check("measure", "--cpu", "--data", data, "--only", only, CUDA_VISIBLE_DEVICES=""),
            "passed +doctor",
            "met +mnist: 100.00%",
            "met +mnist: planned",
            "(met|MISSED) +kernels.softmax:",
            "met +bench.tiny-mlp.automatic: planned",
            "(met|MISSED) +start.tiny-mlp.second:",
            "passed +tests.ops.Cumsum",
            "passed +tests.core.Memory.alone",
        )

    def test_logs_engines_and_profiles_on_a_gpu(self):
        report = self.simulated("measure", "--only", "bench.mnist-cnn.automatic", TARE_SIMULATED_COMPUTE="0")
        self.assert_lines(report, "met +bench.mnist-cnn.automatic: planned")
        self.assertRegex(self.log("measure"), r"(?s)cuDNN's engine \d.*kernels took")

    def test_times_the_engines(self):
        real = self.bundle / "bin/probe_engines"
        self.addCleanup(shutil.move, real.rename(self.folder / "real"), real)
        real.symlink_to(BUILD / "simulated/simulated_engines")
        report = self.simulated("diagnose", "--only", "engines.mnist-cnn.full", TARE_SIMULATED_COMPUTE="0")
        self.assert_lines(report, "engines.mnist-cnn.full: 5 convolutions")
        self.assertEqual(len(re.findall(r"^\* engine \d+", self.log("diagnose"), re.MULTILINE)), 5)

    def test_two_ranks_train_through_nccl(self):
        """Each has a GPU of its own here, since the simulated NCCL knows nothing of NCCL_HOSTID."""
        (shared := self.folder / "nccl").mkdir()
        only = r"pair.ranks.Ranks.1|racecheck.ops.Sort"
        report = self.simulated("diagnose", "--only", only, TARE_SIMULATED_NCCL_FOLDER=str(shared))
        self.assert_lines(report, "passed +racecheck.ops.Sort", "passed +pair.ranks.Ranks.1")
        self.assertEqual(self.log("diagnose").count("[  PASSED  ]"), 3)
        self.assertNotIn("SKIPPED", self.log("diagnose"))

    def test_two_ranks_train_as_one_on_the_cpu(self):
        mnist = ["mnist", "--data", write_digits(self.folder / "digits"), "--epochs", "1", "--json"]
        alone, together = (
            json.loads(subprocess.check_output([self.bundle / "launch", *command], stderr=subprocess.DEVNULL))
            for command in (mnist, ["pair", *mnist])
        )
        self.assertEqual(together["replicas"], 2)
        self.assertAlmostEqual(together["train_loss"], alone["train_loss"], 4)

    def test_finds_the_switch_that_avoids_a_fault(self):
        arguments, fault = ("--only", "tests.ops.Cumsum"), {"TARE_SIMULATED_FAILURE": "cuMemCreate:1"}
        self.assert_lines(
            self.simulated("measure", *arguments, status=1, **fault), "FAILED +tests.ops.Cumsum"
        )
        report = self.simulated("diagnose", *arguments, **fault)
        self.assert_lines(report, "retry.tests.ops.Cumsum: passes with TARE_CUDA_VMM=0")


if __name__ == "__main__":
    unittest.main()
