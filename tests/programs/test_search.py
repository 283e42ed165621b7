import json
import unittest

from support import ProgramTest


class Search(ProgramTest):
    def search(self, log, *arguments):
        flags = ("--trials", 6, "--epochs", 6, "--threads", 1, "--log", log, "--json")
        result = json.loads(self.run_program("search", *flags, *arguments).stdout)
        lines = self.run_program("tare", "runs", log, "--json").stdout.splitlines()
        return result, {run["name"]: (run["status"], run["scores"]) for run in map(json.loads, lines)}

    def test_trials_share_a_budget_and_do_not_disturb_each_other(self):
        alone, expected = self.search("alone", "--parallel", 1, "--budget", "4MiB")
        together, runs = self.search("together", "--parallel", 6, "--budget", "4MiB")
        self.assertEqual(len(runs), 6)
        self.assertEqual(runs, expected)
        self.assertGreater(together["val_accuracy"], 0.6, "guessing gives 0.25")
        self.assertEqual(alone["at_once"], 1)
        self.assertLessEqual(together["peak_bytes"], 4 << 20)

    def test_bad_input_is_explained(self):
        for flags, message in (
            (["--budget", "50%"], "a size"),
            (["--inputs", "x.npy"], "--labels"),
            (["--budget", "1KiB", "--trials", 2], "out of memory"),
        ):
            self.assertIn(message, self.run_program("search", *flags, status=1).stderr)


if __name__ == "__main__":
    unittest.main()
