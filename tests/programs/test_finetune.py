import json
import random
import struct
import unittest
import zlib

from support import ProgramTest


def png(rows):
    def chunk(name, content):
        return (
            struct.pack(">I", len(content)) + name + content + struct.pack(">I", zlib.crc32(name + content))
        )

    header = chunk(b"IHDR", struct.pack(">2I5B", len(rows[0]), len(rows), 8, 0, 0, 0, 0))
    pixels = chunk(b"IDAT", zlib.compress(b"".join(b"\0" + row for row in rows)))
    return b"\x89PNG\r\n\x1a\n" + header + pixels + chunk(b"IEND", b"")


class FinetuneTest(ProgramTest):
    def setUp(self):
        super().setUp()
        rng = random.Random(0)
        for name, level in (("day", 190), ("night", 0)):
            (self.folder / "images" / name).mkdir(parents=True)
            for i in range(10):
                rows = [bytes(level + rng.randrange(60) for _ in range(20 + i)) for _ in range(24)]
                (self.folder / "images" / name / f"{i}.PNG").write_bytes(png(rows))
        (self.folder / "images" / "day" / "Thumbs.db").write_text("stray")

    def finetune(self, *arguments, status=0):
        return self.run_program(
            "finetune", "--data", "images", "--size", 32, *arguments, "--json", status=status
        )

    def test_learns_saves_and_starts_from_weights(self):
        result = json.loads(self.finetune("--save", "m").stdout)
        self.assertEqual(
            (result["train_samples"], result["test_samples"], result["test_accuracy"]), (16, 4, 1)
        )
        saved = (self.folder / "m").read_bytes()
        header = json.loads(saved[8 : 8 + struct.unpack("<Q", saved[:8])[0]])
        self.assertEqual(
            json.loads(header["__metadata__"]["tare.vocabulary.classes"])["words"], ["day", "night"]
        )
        self.assertEqual(header["fc.weight"]["shape"], [2, 512])

        self.finetune("--weights", "m", "--save", "frozen")
        self.assertEqual((self.folder / "frozen").read_bytes(), saved)
        self.finetune("--weights", "m", "--unfrozen-epochs", 1, "--save", "unfrozen")
        self.assertNotEqual((self.folder / "unfrozen").read_bytes(), saved)

    def test_the_cache_lasts_until_an_image_changes(self):
        cache = self.folder / "cache" / "train.cache"
        first = self.finetune("--cache", "cache").stdout
        made = cache.stat().st_mtime_ns
        self.assertEqual(self.finetune("--cache", "cache").stdout, first)
        self.assertEqual(cache.stat().st_mtime_ns, made)

        (self.folder / "images" / "night" / "3.PNG").write_text("<html>Not found</html>")
        self.assertIn("3.PNG: the file is a web page", self.finetune("--cache", "cache", status=1).stderr)


if __name__ == "__main__":
    unittest.main()
