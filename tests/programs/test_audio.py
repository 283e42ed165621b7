import json
import math
import struct
import unittest
import wave

from support import ProgramTest

QUICK = ("--rate", 8000, "--frames", 2000, "--batch", 8, "--epochs", 15, "--json")


class AudioTest(ProgramTest):
    def setUp(self):
        """Tones of two pitches, at mixed rates, channel counts and lengths."""
        super().setUp()
        self.rows = []
        for label, hertz in (("high", 1500), ("low", 300)):
            (self.folder / "clips" / label).mkdir(parents=True)
            for i in range(15):
                rate, channels = (8000, 22050, 44100)[i % 3], 1 + i % 2
                step = 2 * math.pi * (hertz + 5 * i) / rate
                levels = (int(9000 * math.sin(step * t)) for t in range(rate * (20 + i) // 100))
                with wave.open(str(self.folder / "clips" / label / f"{i:02}.wav"), "wb") as clip:
                    clip.setparams((channels, 2, rate, 0, "NONE", ""))
                    clip.writeframes(b"".join(struct.pack("<h", level) * channels for level in levels))
                self.rows.append(f"{label};{label}/{i:02}.wav")

    def test_learns_the_same_from_folders_and_from_a_list(self):
        result = json.loads(self.run_program("audio", "--data", "clips", *QUICK, "--save", "m").stdout)
        self.assertEqual(
            (result["train_samples"], result["test_samples"], result["test_accuracy"]), (24, 6, 1)
        )
        self.assertIn(b"tare.vocabulary.classes", (self.folder / "m").read_bytes())

        (self.folder / "clips" / "list.csv").write_text("\r\n".join(["Label;path", *self.rows]), "utf-8-sig")
        listed = self.run_program("audio", "--data", "clips/list.csv", "--file-column", "path", *QUICK)
        self.assertEqual(json.loads(listed.stdout), result)

    def test_a_truncated_file_is_named(self):
        path = self.folder / "clips" / "low" / "07.wav"
        path.write_bytes(path.read_bytes()[:-100])
        errors = self.run_program("audio", "--data", "clips", *QUICK, status=1).stderr
        self.assertIn("07.wav: the file is truncated", errors)


if __name__ == "__main__":
    unittest.main()
