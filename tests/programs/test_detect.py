import json
import random
import struct
import unittest
from pathlib import Path

from support import ProgramTest

WIDTH, HEIGHT = 48, 40
QUICK = ("--size", 32, "--batch", 8, "--json")


def bitmap(box, colour):
    left, top, right, bottom = box
    pixels = b"".join(
        colour if left <= x < right and top <= y < bottom else b"\x20\x20\x20"
        for y in reversed(range(HEIGHT))
        for x in range(WIDTH)
    )
    return b"BM" + struct.pack("<I4xIIiiHH24x", 54 + len(pixels), 54, 40, WIDTH, HEIGHT, 1, 24) + pixels


class DetectTest(ProgramTest):
    def write_scenes(self, images, labels, count):
        """A rectangle whose colour is its class. Every other one is given as an outline."""
        rng = random.Random(images)
        for folder in images, labels:
            (self.folder / folder).mkdir(parents=True, exist_ok=True)
        for i in range(count):
            label, left, top = rng.randrange(2), rng.randrange(24), rng.randrange(18)
            box = left, top, left + rng.randint(14, 24), top + rng.randint(12, 22)
            (self.folder / images / f"{i}.BMP").write_bytes(bitmap(box, (b"\xff\0\0", b"\0\0\xff")[label]))
            x1, y1, x2, y2 = (side / extent for side, extent in zip(box, (WIDTH, HEIGHT) * 2, strict=True))
            numbers = (x1, y1, x2, y1, x2, y2) if i % 2 else ((x1 + x2) / 2, (y1 + y2) / 2, x2 - x1, y2 - y1)
            (self.folder / labels / f"{i}.txt").write_text(f"{label} {' '.join(map(str, numbers))}\r\n\r\n")

    def test_learns_a_folder_and_draws_its_boxes(self):
        self.write_scenes("set/images/train", "set/labels/train", 120)
        self.write_scenes("set/valid/images", "set/valid/labels", 20)
        (self.folder / "set/images/train/background.bmp").write_bytes(bitmap((0, 0, 0, 0), b""))
        result = json.loads(self.run_program("detect", "--data", "set", "--steps", 250, *QUICK).stdout)
        self.assertEqual((result["train_samples"], result["test_samples"], result["classes"]), (121, 20, 2))
        self.assertGreater(result["map50"], 0.9)
        self.assertEqual((self.folder / "detections.png").read_bytes()[1:4], b"PNG")

    def test_key_points_are_not_taken_for_an_outline(self):
        self.write_scenes("set", "set", 10)

        def picture(key_points):
            for i in range(10):
                (self.folder / f"set/{i}.txt").write_text(f"0 .5 .5 .6 .6 {key_points}")
            self.run_program("detect", "--data", "set", "--steps", 60, *QUICK)
            return (self.folder / "detections.png").read_bytes()

        of_boxes = picture("")
        self.assertNotEqual(picture(".3 .3 .4 .7"), of_boxes)
        (self.folder / "set/data.yaml").write_text("nc: 1\nkpt_shape: [2, 2]\n")
        self.assertEqual(picture(".3 .3 .4 .7"), of_boxes)

    def test_wrong_labels_are_named(self):
        self.write_scenes("set", "set", 5)
        for line, cause in (
            ("0 24 20 10 10", "not pixels"),
            ("cat .5 .5 .1 .1", "'cat'"),
            ("0 .5 .5 .1", "4 numbers"),
        ):
            (self.folder / "set/3.txt").write_text(f"\n{line}")
            errors = self.run_program("detect", "--data", "set", *QUICK, status=1).stderr
            self.assertRegex(errors, f"3.txt, line 2: .*{cause}")

    def test_names_that_do_not_match_are_refused(self):
        self.write_scenes("set/images", "set/labels", 5)
        (self.folder / "set/labels/3.txt").rename(self.folder / "set/labels/image_3.txt")
        errors = self.run_program("detect", "--data", "set", *QUICK, status=1).stderr
        self.assertRegex(errors, "3.BMP has no labels, and .*image_3.txt has no image")

    @unittest.skipUnless(Path("/usr/share/datasets/fashion-mnist").is_dir(), "Fashion-MNIST is not installed")
    def test_starts_to_find_the_default_items(self):
        self.assertGreater(
            json.loads(self.run_program("detect", "--steps", 150, "--json").stdout)["map50"], 0.2
        )


if __name__ == "__main__":
    unittest.main()
