import csv
import random
import signal
import struct
import subprocess
import time
import unittest
import zlib

from support import BUILD, ProgramTest, parts_of, weights_of

STEPS = 30 * 12


def last_checkpoint(folder):
    return max((folder / "checkpoints").glob("checkpoint-*.safetensors"))


def log_of(folder):
    with (folder / "log.csv").open() as file:
        return [[float(cell) for cell in row.values()] for row in csv.DictReader(file)]


class LongRun(ProgramTest):
    def setUp(self):
        super().setUp()
        self.unbroken, self.broken = self.folder / "unbroken", self.folder / "broken"
        self.assertEqual(self.finish(self.unbroken), list(range(1, STEPS + 1)))

    def start(self, folder, replicas=1):
        process = subprocess.Popen(
            [BUILD / "bin" / "long_run", folder, str(replicas)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={**self.environment, "TARE_VERBOSITY": "warning"},
            bufsize=0,
        )
        self.addCleanup(process.__exit__, None, None, None)
        self.addCleanup(process.kill)
        return process

    def advance(self, process, steps):
        process.stdin.write(b"." * steps)
        return [int(process.stdout.readline()) for _ in range(steps)]

    def finish(self, folder, replicas=1):
        process = self.start(folder, replicas)
        output, _ = process.communicate()
        self.assertEqual(process.returncode, 0)
        return [int(line) for line in output.split()]

    def half_written(self):
        return set((self.broken / "checkpoints").glob(".tare-*.tmp"))

    def assert_same_log(self, places):
        for ours, expected in zip(log_of(self.broken), log_of(self.unbroken), strict=True):
            for value, other in zip(ours, expected, strict=True):
                self.assertAlmostEqual(value, other, places)

    def test_fifty_kills_change_no_bit(self):
        rng = random.Random(1)
        mid_save = 0
        for kill in range(50):
            process = self.start(self.broken)
            before = self.half_written()
            self.advance(process, rng.randrange(1, 6))
            process.stdin.write(b"..")
            deadline = time.monotonic() + (0.05 if kill % 2 else rng.uniform(0, 0.002))
            while time.monotonic() < deadline and not (kill % 2 and self.half_written() - before):
                pass
            process.kill()
            self.assertEqual(process.wait(), -signal.SIGKILL)
            mid_save += bool(self.half_written() - before)
        print(f"{mid_save} of the kills came in the middle of a save")

        self.assertGreater(self.finish(self.broken)[0], 50)
        self.assertEqual(weights_of(last_checkpoint(self.broken)), weights_of(last_checkpoint(self.unbroken)))
        self.assertEqual(
            *((folder / "best.safetensors").read_bytes() for folder in (self.broken, self.unbroken))
        )
        self.assert_same_log(places=13)
        self.assertEqual(len(list((self.broken / "runs").iterdir())), 1)
        self.assertEqual(len(list((self.broken / "checkpoints").glob("checkpoint-*"))), 3)
        self.assertEqual([path for path in self.half_written() if path.stat().st_size > 0], [])

    def test_a_signal_loses_no_step_and_replicas_may_change(self):
        taken = []
        for replicas, number in ((1, signal.SIGINT), (3, signal.SIGTERM), (2, signal.SIGINT)):
            process = self.start(self.broken, replicas)
            taken += self.advance(process, 17)
            process.send_signal(number)
            taken += [int(line) for line in process.communicate()[0].split()]
            self.assertEqual(process.returncode, 130)
        self.assertLessEqual(len(taken), 3 * 18)
        self.assertEqual(taken + self.finish(self.broken), list(range(1, STEPS + 1)))

        self.assert_near(*(weights_of(last_checkpoint(folder)) for folder in (self.broken, self.unbroken)))
        self.assert_same_log(places=9)

    def test_the_checksums_are_as_documented_and_a_finished_run_takes_no_step(self):
        parts = parts_of(last_checkpoint(self.unbroken))
        stored = [number for (number,) in struct.iter_unpack("<I", parts.pop("tare.checksums"))]
        self.assertEqual(stored, [zlib.crc32(part) for part in parts.values()])

        best = (self.unbroken / "best.safetensors").read_bytes()
        self.assertEqual(self.finish(self.unbroken), [])
        self.assertEqual((self.unbroken / "best.safetensors").read_bytes(), best)


if __name__ == "__main__":
    unittest.main()
