import json
import unittest

from support import ProgramTest


class Bench(ProgramTest):
    def test_prints_a_json_line_for_each_workload(self):
        output = self.run_program(
            "bench", "mnist-cnn", "deep-mlp", "--batch", 2, "--seconds", 0, "--json"
        ).stdout
        results = {line["name"]: line for line in map(json.loads, output.splitlines())}
        self.assertEqual(set(results), {"mnist-cnn", "deep-mlp"})
        self.assertGreater(results["mnist-cnn"]["median_ms"], 0)
        self.assertGreater(results["deep-mlp"]["peak_bytes"], 4 * 4281674)

    def test_scaling_compares_one_replica_with_several(self):
        arguments = ("tiny-mlp", "--replicas", 3, "--rounds", 1, "--seconds", 0, "--json")
        result = json.loads(self.run_program("scaling", *arguments).stdout)
        self.assertEqual(result["replicas"], 3)
        self.assertAlmostEqual(result["speedup"], result["one_replica_ms"] / result["median_ms"])

    def test_fitting_compares_a_step_with_a_smaller_one(self):
        arguments = ("tiny-mlp", "--percent", 50, "--rounds", 1, "--seconds", 0, "--json")
        result = json.loads(self.run_program("fitting", *arguments).stdout)
        self.assertLess(result["fitted_bytes"], 0.8 * result["plain_bytes"])
        self.assertIn("micro-batches", result["fitting"])

    def test_growth_times_each_job_at_two_sizes(self):
        output = self.run_program("growth", "--percent", 10, "--rounds", 1, "--json").stdout
        results = {line["name"]: line for line in map(json.loads, output.splitlines())}
        self.assertLessEqual({"first-step", "fitting", "save", "load", "predict", "npy-files"}, set(results))
        self.assertGreater(min(min(line["ms"], line["tenfold_ms"]) for line in results.values()), 0)

    def test_checks_times_steps_and_files(self):
        output = self.run_program(
            "checks", "tiny-mlp", "files", "--seconds", 0, "--mebibytes", 1, "--json"
        ).stdout
        names = [json.loads(line)["name"] for line in output.splitlines()]
        self.assertEqual(names, ["tiny-mlp", "save", "load", "load-cached"])

    def test_width_scales_the_hidden_layers(self):
        arguments = (
            "tiny-mlp",
            "--batch",
            1,
            "--width",
            200,
            "--precision",
            "mixed_float16",
            "--seconds",
            0,
            "--json",
        )
        flops = json.loads(self.run_program("bench", *arguments).stdout)["flops"]
        self.assertEqual(flops, 4 * 100 * 32 + 6 * (2 * 32 * 32 + 32))

    def test_kernels_reports_each_figure(self):
        output = self.run_program("kernels", "--seconds", 0, "--mebibytes", 1, "--json").stdout
        results = {line["name"]: line["value"] for line in map(json.loads, output.splitlines())}
        self.assertLessEqual({"peak", "copy", "softmax", "adam", "eager"}, set(results))
        self.assertGreater(min(results.values()), 0)

    def test_lists_the_workloads_for_an_unknown_one(self):
        self.assertIn("mnist-cnn", self.run_program("bench", "alexnet", status=2).stderr)


if __name__ == "__main__":
    unittest.main()
