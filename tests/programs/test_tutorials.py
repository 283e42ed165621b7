"""Runs the programs of the tutorials. test_docs.py checks that the pages quote them."""

import re
import unittest

from support import ROOT, SIMULATED_GPU, ProgramTest, needs_mpi, needs_simulated_gpu
from tiny_models import write_model

TABLES = ROOT / "examples/tutorials"


def figure(pattern, output):
    return float(re.search(pattern, output)[1])


class Csv(ProgramTest):
    def test_it_learns_the_sample_table(self):
        output = self.run_program(
            "tutorial-csv", TABLES / "pumps.csv", "state", TABLES / "new-pumps.csv"
        ).stdout
        self.assertGreater(figure(r"Validation:.* accuracy (\S+)", output), 0.9)
        self.assertEqual(re.findall(r"Prediction: (\w+)", output), ["fine", "worn", "overheating"])

    def test_it_learns_another_table_with_numbers_for_classes_and_gaps(self):
        rows = [f"{int(i % 10 > 4) if i % 50 else ''};{i % 10},5;{'xy'[i % 2]}" for i in range(400)]
        (self.folder / "old.csv").write_text("Is Large;size;kind\n" + "\n".join(rows))
        (self.folder / "new.csv").write_text("kind;size\nx;0,5\ny;9,5\n")
        output = self.run_program("tutorial-csv", "old.csv", "is large", "new.csv").stdout
        self.assertEqual(re.findall(r"Prediction: (\w+)", output), ["0", "1"])

    def test_a_wrong_column_gets_the_names_of_the_others(self):
        result = self.run_program("tutorial-csv", TABLES / "pumps.csv", "price", "new.csv", status=1)
        self.assertIn("vibration", result.stderr)


class FineTuning(ProgramTest):
    def setUp(self):
        super().setUp()
        write_model(self.folder, "llama")
        (self.folder / "notes.txt").write_text("a good film , a bad film\n" * 20)

    def test_the_adapter_lowers_the_loss_and_loads_again(self):
        output = self.run_program("tutorial-fine-tuning", "llama", "notes.txt", 14, 8, "tuned").stdout
        self.assertLess(figure(r"After: loss (\S+)", output), figure(r"Before: loss (\S+)", output))
        self.assertTrue((self.folder / "tuned/adapter_model.safetensors").exists())
        self.run_program("tare", "generate", "tuned", "--prompt", "a good", "--tokens", 2)

    def test_the_cap_applies(self):
        result = self.run_program("tutorial-fine-tuning", "llama", "notes.txt", 14, 0, "tuned", status=1)
        self.assertIn("cap", result.stderr)


class SeveralGpus(ProgramTest):
    def check(self, result, replicas):
        self.assertEqual(re.findall(r"Replicas: (\d+)", result.stdout), [str(replicas)])
        self.assertLess(figure(r"Largest difference: (\S+)", result.stdout), 1e-4)

    def test_two_replicas_share_the_cpu(self):
        self.check(self.run_program("tutorial-several-gpus"), 2)

    @needs_simulated_gpu
    def test_it_uses_every_gpu(self):
        gpus = {"TARE_CUDA_BACKEND": str(SIMULATED_GPU), "TARE_DEVICE": "cuda", "TARE_SIMULATED_DEVICES": "4"}
        self.check(self.run_program("tutorial-several-gpus", **gpus), 4)

    @needs_mpi
    def test_it_uses_every_process(self):
        self.check(self.run_job(3, "tutorial-several-gpus"), 3)


if __name__ == "__main__":
    unittest.main()
