import json
import unittest
import wave

from support import ProgramTest


class LoadingTest(ProgramTest):
    def test_times_each_workload_on_files_that_it_makes(self):
        output = self.run_program("loading", "--data", "files", "--seconds", 1, "--json").stdout
        results = [json.loads(line) for line in output.splitlines()]
        self.assertEqual([result["name"] for result in results], ["arrays", "jpeg", "wav", "resampled"])
        self.assertTrue(all(result["samples_per_second"] > 0 for result in results))
        with wave.open(str(self.folder / "files" / "resampled" / "0" / "0.wav")) as clip:
            self.assertEqual((clip.getframerate(), clip.getsampwidth(), clip.getnchannels()), (44100, 2, 1))

    def test_the_cases_for_large_files_run_on_small_ones(self):
        cases = {
            "table": "times their sum",
            "larger-than-memory": "the longest wait",
            "heap": "with a shuffle buffer",
            "text": "the process peaked at",
        }
        for case, result in cases.items():
            with self.subTest(case):
                output = self.run_program("inputs", case, "--megabytes", 1, "--folder", ".").stdout
                self.assertIn(result, output)
                self.assertEqual(list(self.folder.glob("tare-inputs-*")), [])


if __name__ == "__main__":
    unittest.main()
