"""The example that predicts from several threads."""

import unittest

from support import ProgramTest


class InferenceTest(ProgramTest):
    def test_a_second_run_answers_from_the_file_of_the_first(self):
        answers = ["south-west", "south-east", "north-west", "north-east"]
        self.assertEqual(self.run_program("inference").stdout.split(), answers)
        saved = (self.folder / "compass.safetensors").stat().st_mtime_ns
        self.assertEqual(self.run_program("inference").stdout.split(), answers)
        self.assertEqual((self.folder / "compass.safetensors").stat().st_mtime_ns, saved)


if __name__ == "__main__":
    unittest.main()
