import json
import math
import os
import pty
import subprocess
import unittest
from pathlib import Path

from support import BUILD, ProgramTest, write_digits


class Mnist(ProgramTest):
    def setUp(self):
        super().setUp()
        self.data = write_digits(self.folder / "my digits")

    def results(self, *arguments):
        return json.loads(self.run_program("mnist", "--data", self.data, "--json", *arguments).stdout)

    def test_learns_and_prints_only_json(self):
        results = self.results("--epochs", 2, "--batch", 32)
        self.assertEqual(results["test_accuracy"], 1)
        self.assertLess(results["train_loss"], math.log(4), "no better than guessing among the four classes")
        self.assertEqual(results["replicas"], 1)
        self.assertGreater(results["seconds"], 0)
        self.assertGreater(results["peak_bytes"], 32 * 26 * 26 * 32 * 4)

    def test_the_slim_build_trains_alike(self):
        flags = ("--steps", 20, "--replicas", 2, "--checkpoint", "saved", "--log", "runs")
        slim = json.loads(self.run_program("mnist_slim", "--data", self.data, "--json", *flags).stdout)
        self.assertEqual(slim["train_loss"], self.results(*flags[:4])["train_loss"])

    def test_the_seed_decides_the_result(self):
        losses = [self.results("--steps", 3, "--seed", seed)["train_loss"] for seed in (1, 1, 2)]
        self.assertEqual(losses[0], losses[1])
        self.assertNotEqual(losses[0], losses[2])

    def test_replicas_give_the_same_loss(self):
        one, three = (self.results("--steps", 3, "--batch", 32, "--replicas", count) for count in (1, 3))
        self.assertEqual(three["replicas"], 3)
        self.assertAlmostEqual(three["train_loss"], one["train_loss"], places=5)
        self.assertIn("expected 1 to", self.run_program("mnist", "--replicas", 1 << 40, status=1).stderr)

    def test_it_resumes_from_a_checkpoint(self):
        whole = self.results("--steps", 11, "--batch", 32)
        self.results("--steps", 5, "--batch", 32, "--checkpoint", "saved", "--log", "runs")
        for _ in range(2):
            resumed = self.results("--steps", 11, "--batch", 32, "--checkpoint", "saved", "--log", "runs")
            self.assertEqual(resumed["train_loss"], whole["train_loss"])
            self.assertEqual(resumed["test_accuracy"], whole["test_accuracy"])
            self.assertLessEqual(resumed["peak_bytes"], resumed["predicted_bytes"])
        self.assertEqual(len(list((self.folder / "runs").iterdir())), 1)

    def test_a_cap_comes_from_a_flag_or_the_environment(self):
        for result in (
            self.run_program("mnist", "--data", self.data, "--memory-limit", "256KiB", status=1),
            self.run_program("mnist", "--data", self.data, status=1, TARE_MEMORY_LIMIT="256KiB"),
        ):
            self.assertRegex(result.stderr, r"(?s)out of memory on cpu.*cap is 256\.0 KiB.*2 \(Conv2D\)")

    def test_it_fits_under_a_cap_and_learns_the_same(self):
        plain = self.results("--steps", 3)
        fitted = self.results("--steps", 3, "--memory-limit", "4MiB")
        self.assertLess(fitted["peak_bytes"], 4 << 20)
        self.assertEqual(fitted["peak_bytes"], fitted["predicted_bytes"])
        self.assertAlmostEqual(fitted["train_loss"], plain["train_loss"], places=5)

    def test_bad_input_is_explained(self):
        self.assertIn("no such folder", self.run_program("mnist", "--data", "absent", status=1).stderr)
        self.assertIn("at least 1", self.run_program("mnist", "--batch", 0, status=2).stderr)
        self.assertIn("cuda:63", self.run_program("mnist", "--device", "cuda:63", status=1).stderr)
        for variable in ("TARE_THREADS", "TARE_DEVICE", "TARE_MEMORY_LIMIT", "TARE_VERBOSITY"):
            result = self.run_program("mnist", "--data", self.data, status=1, **{variable: "lots"})
            self.assertRegex(result.stderr, f"{variable}.*'lots'")

        letters = write_digits(self.folder / "letters", classes=26)
        self.assertRegex(
            self.run_program("mnist", "--data", letters, status=1).stderr, r"label \d\d is out of range"
        )
        images = self.data / "t10k-images-idx3-ubyte.gz"
        images.write_bytes(images.read_bytes()[:5000])
        self.assertRegex(
            self.run_program("mnist", "--data", self.data, status=1).stderr, "t10k-images.*truncated"
        )

    def test_a_back_end_that_does_not_load_is_never_passed_over_in_silence(self):
        broken = self.folder / "broken.so"
        broken.write_text("not a library")
        result = self.run_program(
            "mnist", "--data", self.data, "--steps", 1, TARE_DEVICE="", TARE_CUDA_BACKEND=str(broken)
        )
        self.assertRegex(result.stderr, "using the CPU, because.*did not load.*broken.so")

    @unittest.skipUnless(Path("/usr/share/datasets/fashion-mnist").is_dir(), "needs dataset-fashion-mnist")
    def test_without_data_it_says_that_it_uses_fashion_mnist(self):
        lines = self.run_program("mnist", "--steps", 1).stdout.splitlines()
        self.assertIn("Fashion-MNIST", lines[0])
        self.assertIn("60000 training and 10000 test", lines[1])

    def test_a_terminal_gets_a_bar(self):
        data = write_digits(self.folder / "more", train=2048)
        reader, terminal = pty.openpty()
        command = [BUILD / "bin/mnist", "--data", data, "--epochs", "1", "--batch", "1"]
        with subprocess.Popen(
            command, stdout=subprocess.DEVNULL, stderr=terminal, env={**self.environment, "TERM": "xterm"}
        ):
            os.close(terminal)
            shown = b""
            while b"samples/s" not in shown:
                shown += os.read(reader, 4096)
        os.close(reader)
        self.assertRegex(shown, rb"\r\x1b\[KEpoch 1/1 \[[= ]+\] [\d,]+/2,048 steps")

    def test_the_first_program_runs(self):
        write_digits(self.folder / "datasets/mnist")
        result = self.run_program("first_program")
        self.assertIn("It fits on cpu", result.stdout)
        self.assertRegex(result.stderr, r"Epoch 5/5 .* val_accuracy 1\.000")


if __name__ == "__main__":
    unittest.main()
