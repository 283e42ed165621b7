import os
import resource
import struct
import subprocess
import unittest

from support import BUILD, ProgramTest

MIB = 1 << 20
# A sanitizer takes memory and addresses of its own.
needs_plain_build = unittest.skipIf(
    b"__asan_init" in (BUILD / "bin" / "limits").read_bytes(), "built with a sanitizer"
)


class Limits(ProgramTest):
    def peak_of(self, job):
        """Resident bytes at the fullest."""
        child = subprocess.Popen([BUILD / "bin" / "limits", job, self.folder / "file"])
        _, child.returncode, usage = os.wait4(child.pid, 0)
        self.assertEqual(child.returncode, 0)
        return usage.ru_maxrss * 1024

    def test_a_child_of_fork_can_predict(self):
        self.assertEqual(
            self.run_program("limits", "fork", "", TARE_THREADS="2").stdout.split(), ["1024"] * 3
        )

    @needs_plain_build
    def test_a_limit_on_addresses_leaves_them_to_tensors(self):
        output = subprocess.check_output(
            [BUILD / "bin" / "limits", "allocate", ""],
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (4096 * MIB,) * 2),
            env=self.environment | {"TARE_THREADS": "2"},
        )
        self.assertEqual(int(output), 300 * MIB)

    @needs_plain_build
    def test_loading_holds_the_weights_once(self):
        self.peak_of("save")
        self.assertLess(self.peak_of("load") - self.peak_of("nothing"), 160 * MIB)

    @needs_plain_build
    def test_recordings_of_many_lengths_stay_small(self):
        self.assertLess(self.peak_of("lengths"), 200e6)

    def test_there_may_be_more_files_than_mappings(self):
        header = "{'descr': '<i8', 'fortran_order': False, 'shape': (1,), }".ljust(117) + "\n"
        start = b"\x93NUMPY\x01\x00" + struct.pack("<H", len(header)) + header.encode()
        for number in range(100_000):
            (self.folder / f"{number}.npy").write_bytes(start + struct.pack("<q", number))
        self.assertEqual(int(self.run_program("limits", "files", "*.npy").stdout), sum(range(100_000)))


if __name__ == "__main__":
    unittest.main()
