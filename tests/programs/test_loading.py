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


if __name__ == "__main__":
    unittest.main()
