"""Installs the build, moves the installation, and uses it from outside the checkout."""

import os
import re
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

from support import BUILD, ROOT, write_digits

CACHE = dict(re.findall(r"^(\w+):\w+=(.*)$", (BUILD / "CMakeCache.txt").read_text(), re.MULTILINE))


def run(*command, status=0, **options):
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=False, **options)
    assert result.returncode == status, result.stdout + result.stderr
    return result.stdout + result.stderr


def symbols(library, *options):
    """Those that it defines for others, with their kind."""
    listed = re.findall(r"^\w+ (\w) (\S+)$", run("nm", "--defined-only", *options, library), re.MULTILINE)
    return {name: kind for kind, name in listed if kind.isupper() or kind == "u"}


@unittest.skipIf(CACHE["TARE_SANITIZE"] or CACHE["TARE_COVERAGE"] == "ON", "this build is not for use")
class Package(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.folder = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        run("cmake", "--install", BUILD, "--prefix", cls.folder / "first")
        cls.prefix = (cls.folder / "first").rename(cls.folder / "moved")
        (cls.library,) = cls.prefix.glob("lib*/**/libtare.so")
        cls.project = shutil.copytree(
            cls.prefix / "share/doc/tare/examples/standalone", cls.folder / "project"
        )

    def test_the_first_program_trains_and_the_custom_op_builds(self):
        build = self.folder / "build"
        compiler = f"-DCMAKE_CXX_COMPILER={CACHE['CMAKE_CXX_COMPILER']}"
        run(
            "cmake",
            "-S",
            self.project,
            "-B",
            build,
            "-G",
            "Ninja",
            f"-DCMAKE_PREFIX_PATH={self.prefix}",
            compiler,
        )
        log = run("cmake", "--build", build, "--verbose")
        self.assertNotIn(str(ROOT), log)
        self.assertEqual("custom_op.cu" in log, shutil.which("nvcc") is not None)
        write_digits(build / "datasets" / "mnist")
        accuracies = re.findall(r"val_accuracy (\S+)", run(build / "first_program", cwd=build))
        self.assertGreater(float(accuracies[4]), 0.9)
        self.assertTrue((build / "mnist.safetensors").exists())
        self.assertRegex(run(build / "custom_op"), r"^\[ *1\S*, +2\S*, +-3")

    def test_the_manual_links_to_the_installed_headers(self):
        page = self.prefix / "share/doc/tare/docs/guide/models.md"
        links = re.findall(r"\]\(([^)]+\.h)\)", page.read_text())
        self.assertGreater(len(links), 0)
        self.assertEqual([link for link in links if not (page.parent / link).exists()], [])

    def test_pkg_config_gives_all_that_is_needed(self):
        search = os.environ | {"PKG_CONFIG_PATH": str(self.library.parent / "pkgconfig")}
        flags = run("pkg-config", "--cflags", "--libs", "tare", env=search).split()
        program = self.folder / "by_pkg_config"
        run(CACHE["CMAKE_CXX_COMPILER"], "-std=c++20", self.project / "custom_op.cpp", *flags, "-o", program)
        self.assertIn("float32 [3] on cpu", run(program))

    def test_the_tool_runs_and_the_back_ends_find_the_library_beside_them(self):
        self.assertIn("cpu", run(self.prefix / "bin" / "tare", "doctor"))
        back_ends = sorted(self.library.parent.glob("libtare_*.so"))
        self.assertEqual(
            [path.name for path in back_ends], sorted(p.name for p in BUILD.glob("lib/libtare_*.so"))
        )
        for path in back_ends:
            found = run("ldd", "--function-relocs", path)
            if path.name != "libtare_hub.so":  # It calls nothing in the library.
                self.assertRegex(found, f"libtare.so.* => {self.prefix}")
            self.assertNotIn("undefined symbol", found)
        self.assertNotRegex(run("ldd", self.library), "cuda|cudnn|cublas|mpi|curl")

    def test_the_inside_of_the_library_is_not_exported(self):
        exported = symbols(self.library, "--dynamic")
        self.assertEqual([name for name in exported if not re.match(r"_Z(T[VIS])?NK?4tare", name)], [])
        for hidden in ("10TensorImpl", "5Trace", "5Steps", "5Stage", "7Archive", "13WeightsReader"):
            self.assertEqual(
                [name for name in exported if re.match(rf"_ZNK?4tare(2nn|4data)?{hidden}", name)], []
            )

    def test_no_back_end_has_a_second_copy_of_a_variable(self):
        hidden = (
            symbols(BUILD / "libtare_inside_archive.a").keys() - symbols(self.library, "--dynamic").keys()
        )
        for path in self.library.parent.glob("libtare_*.so"):
            variables = {name for name, kind in symbols(path, "--dynamic").items() if kind in "uV"}
            self.assertEqual([name for name in variables & hidden if re.match("_ZZ?NK?4tare", name)], [])

    @unittest.skipUnless(shutil.which("qemu-x86_64"), "it needs qemu-user")
    def test_an_old_processor_gets_a_message(self):
        tool = self.prefix / "bin" / "tare"
        self.assertIn(
            "needs a processor with AVX2", run("qemu-x86_64", "-cpu", "IvyBridge", tool, "doctor", status=1)
        )
        self.assertIn("cpu", run("qemu-x86_64", "-cpu", "Haswell", tool, "doctor"))

    @unittest.skipUnless(shutil.which("qemu-x86_64"), "it needs qemu-user")
    def test_a_processor_without_avx512_meets_none_of_its_instructions(self):
        for workload in ("mnist-cnn", "audio-conv1d", "gru-seq2seq", "mobilenet", "unet", "vit"):
            flags = (workload, "--batch", 1, "--width", 50 if workload == "unet" else 10, "--first-step")
            self.assertIn("first loss", run("qemu-x86_64", "-cpu", "Haswell", BUILD / "bin/bench", *flags))


@unittest.skipUnless(os.environ.get("TARE_FULL"), "it builds the last commit anew; ./run test --full does")
class Subproject(unittest.TestCase):
    def test_fetch_content_builds_only_the_library_and_leaves_the_parent_alone(self):
        folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        project, build = shutil.copytree(ROOT / "examples/standalone", folder / "project"), folder / "build"
        run("cmake", "-S", project, "-B", build, "-G", "Ninja", f"-DTARE_REPOSITORY=file://{ROOT}")
        run("cmake", "--build", build, "--parallel", os.cpu_count(), "--target", "first_program", "custom_op")
        write_digits(build / "datasets" / "mnist")
        self.assertIn("Epoch 5/5", run(build / "first_program", cwd=build))
        self.assertIn("float32 [3] on cpu", run(build / "custom_op"))
        built = sorted(path.name for path in build.glob("_deps/tare-build/lib/libtare_*.so"))
        self.assertEqual(built, sorted(path.name for path in BUILD.glob("lib/libtare_*.so")))

        commands = run("ninja", "-C", build, "-t", "commands").splitlines()
        (own,) = (line for line in commands if line.endswith("first_program.cpp"))
        self.assertNotRegex(own, " -(march|O|W|D|f)|ccache")
        self.assertIn("-O3", next(line for line in commands if "tare_core.dir/Unity" in line))
        self.assertEqual(
            [line for line in commands if re.search("tare-src/(tests|tools|examples)/", line)], []
        )
        self.assertRegex((build / "CMakeCache.txt").read_text(), "CMAKE_BUILD_TYPE:STRING=\n")

        # The project's programs have the same names as two of Tare's examples.
        run("cmake", "-DTARE_PROGRAMS=ON", build)
        run("cmake", "--build", build, "--parallel", os.cpu_count(), "--target", "tare_tool")
        self.assertIn("cpu", run(build / "_deps/tare-build/bin/tare", "doctor"))


if __name__ == "__main__":
    unittest.main()
