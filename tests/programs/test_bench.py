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

    def test_lists_the_workloads_for_an_unknown_one(self):
        self.assertIn("mnist-cnn", self.run_program("bench", "alexnet", status=2).stderr)


if __name__ == "__main__":
    unittest.main()
