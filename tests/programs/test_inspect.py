import gzip
import io
import json
import math
import os
import struct
import subprocess
import unittest
import wave
import zipfile
import zlib

from support import BUILD, ProgramTest, npy, npz


def nested(number, content):
    return bytes([number * 8 + 2, len(content)]) + content


def example(features):
    entries = (nested(1, nested(1, name) + nested(2, value)) for name, value in features.items())
    return nested(1, b"".join(entries))


def integers(*values):
    return nested(3, nested(1, bytes(values)))


def record(content):
    def checked(data):
        crc = 0xFFFFFFFF
        for byte in data:
            crc ^= byte
            for _ in range(8):
                crc = crc >> 1 ^ (crc & 1) * 0x82F63B78
        crc ^= 0xFFFFFFFF
        return data + struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) % 2**32)

    return checked(struct.pack("<Q", len(content))) + checked(content)


def png(width, depth, colour, rows):
    def chunk(content):
        return struct.pack(">I", len(content) - 4) + content + struct.pack(">I", zlib.crc32(content))

    header = b"IHDR" + struct.pack(">2I5B", width, len(rows), depth, colour, 0, 0, 0)
    pixels = b"IDAT" + zlib.compress(b"".join(b"\0" + row for row in rows))
    return b"\x89PNG\r\n\x1a\n" + chunk(header) + chunk(pixels) + chunk(b"IEND")


def grey_jpeg():
    """One block whose coefficients are all zero, which is 8 by 8 pixels of 128."""

    def segment(marker, content):
        return struct.pack(">2BH", 0xFF, marker, len(content) + 2) + content

    one_code = b"\1" + bytes(16)
    return (
        b"\xff\xd8"
        + segment(0xDB, b"\0" + b"\1" * 64)
        + segment(0xC0, b"\x08\0\x08\0\x08\1\1\x11\0")
        + segment(0xC4, b"\0" + one_code + b"\x10" + one_code)
        + segment(0xDA, b"\1\1\0\0\x3f\0")
        + b"\x3f\xff\xd9"
    )


class Inspect(ProgramTest):
    def inspect(self, content, *flags, name="file", status=0):
        (self.folder / name).write_bytes(content)
        return self.run_program("tare", "inspect", name, *flags, status=status)

    def check(self, content, kind, records, *fields, name="file"):
        (line,) = self.inspect(content, "--json", name=name).stdout.splitlines()
        report = json.loads(line)
        self.assertEqual((report["format"], report["records"]), (kind, records))
        keys = ("name", "dtype", "shape", "missing", "sum")
        self.assertEqual([tuple(field[key] for key in keys) for field in report["fields"]], list(fields))
        return report

    def test_npy_whatever_its_name(self):
        content = npy(">f4", (2, 2), struct.pack(">4f", 1, math.nan, 2.5, 4))
        self.check(content, "npy", 2, ("array", "float32", [2, 2], 1, 7.5), name="photo.jpg")
        self.check(npy("<f8", (), struct.pack("<d", math.inf)), "npy", 1, ("array", "float64", [], 0, None))

    def test_npz(self):
        members = {"x": npy("|i1", (3, 1), b"\1\2\xff"), "y": npy("|b1", (3,), b"\0\1\7")}
        for method in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            self.check(npz(members, method), "npz", 3, ("x", "int32", [3, 1], 0, 2), ("y", "bool", [3], 0, 2))

    def test_lists_the_arrays_that_can_be_read_and_says_why_others_cannot(self):
        members = {"s": npy("<U1", (0,), b""), "x": npy("|u1", (2,), b"WX"), "y": npy("|u1", (), b"\5")}
        result = self.inspect(npz(members).replace(b"WX", b"WY"), status=1)
        self.assertRegex(
            result.stdout, r"npz, 1 record\nname +dtype +shape +missing +sum\ny +uint8 +\[\] +0 +5\n"
        )
        self.assertRegex(result.stderr, r"array 's'.*strings.*\n.*array 'x'.*CRC")

    def test_idx(self):
        content = struct.pack(">3I4h", 0xB02, 2, 2, 1, -2, 300, 4)
        for stored in (content, gzip.compress(content)):
            self.check(stored, "idx", 2, ("array", "int32", [2, 2], 0, 303))

    def test_safetensors(self):
        header = json.dumps(
            {
                "w": {"dtype": "BF16", "shape": [1, 2], "data_offsets": [0, 4]},
                "b": {"dtype": "I64", "shape": [], "data_offsets": [4, 12]},
            }
        ).encode()
        content = struct.pack("<Q", len(header)) + header + struct.pack("<2Hq", 0x3FC0, 0x4000, -3)
        self.check(content, "safetensors", 1, ("w", "bfloat16", [1, 2], 0, 3.5), ("b", "int64", [], 0, -3))
        self.assertIn("truncated", self.inspect(content[:20], status=1).stderr)

    def test_tfrecord(self):
        content = record(example({b"n": integers(1, 2), b"id": integers(7)})) + record(
            example({b"n": integers(3)})
        )
        for stored in (content, gzip.compress(content), zlib.compress(content)):
            self.check(stored, "tfrecord", 2, ("id", "int64", [1], 1, 7), ("n", "int64", [-1], 0, 6))
        self.check(record(b"\xff\1") + record(b"\2\3"), "tfrecord", 2, ("bytes", "uint8", [2], 0, 261))
        result = self.inspect(content[:-1], "--json", status=1)
        self.assertEqual(result.stdout, "")
        self.assertRegex(result.stderr, "file, record 2.*truncated")

    def test_names_cannot_harm_a_terminal_or_the_json(self):
        content = record(example({b'\x1b[2J\n"\xff\xc2\x9b\xe2\x80\xae\xc3\xa9': integers(1)}))
        self.assertIn(r'\x1b[2J\x0a"\xff\xc2\x9b\xe2\x80\xaeé ', self.inspect(content).stdout)
        self.assertTrue(self.inspect(content, "--json").stdout.isascii())
        self.check(content, "tfrecord", 1, ('\x1b[2J\n"\ufffd\x9b\u202eé', "int64", [1], 0, 1))

    def test_tables(self):
        table = "size,kind\n1.5,b\nNA,a\n2,\n3,b\n"
        fields = ("size", "float64", [], 1, 6.5), ("kind", "categorical", [], 1, 2)
        self.check(table.encode(), "csv", 4, *fields)
        self.check(gzip.compress(table.replace(",", "\t").encode()), "tsv", 4, *fields)
        report = self.check(table.replace(",", ";").replace(".", ",").encode("utf-16"), "csv", 4, *fields)
        self.assertIn("decimal mark ','", report["details"])
        for name in ("ID3", "x^"):  # Nearly the signatures of MP3 and zlib.
            self.check(f"{name}\n1\n2\n".encode(), "csv", 2, (name, "float64", [], 0, 3))
        self.assertIn("line 3", self.inspect(b"a,b\n1,2\n3,4,5\n6,7\n", name="t.CSV", status=1).stderr)

    def test_a_doubtful_column_is_described_and_the_readers_options_settle_it(self):
        table = "town,price\nÅby,1\nBerg,2\nÅby,tbd\nBerg,4\n".encode("cp1252")
        self.assertIn("`encoding`", self.inspect(table, name="t.csv", status=1).stderr)
        result = self.inspect(table, "--encoding", "cp1252", "--json")
        self.assertIn("line 4, column 'price'", result.stderr)
        self.assertEqual(json.loads(result.stdout)["fields"][1]["dtype"], "text")
        result = self.inspect(table, "--encoding", "cp1252", "--missing-values", "tbd", "--json")
        self.assertEqual((json.loads(result.stdout)["fields"][1]["sum"], result.stderr), (7, ""))

    def test_json_lines(self):
        content = b'{"text": "ab", "v": [1, 2.5]}\n{"v": [3, 4]}\n'
        self.check(content, "jsonl", 2, ("text", "text", [-1], 1, sum(b"ab")), ("v", "float64", [2], 0, 10.5))

    def test_word_vectors(self):
        content = b"the 0.5 1 2\n, 3 -4 5\n"
        fields = ("word", "text", [-1], 0, sum(b"the,")), ("vector", "float32", [3], 0, 7.5)
        self.check(content, "glove", 2, *fields)
        self.check(b"2 3\n" + content, "word2vec", 2, *fields)
        self.assertIn("truncated", self.inspect(b"3 3\n" + content, status=1).stderr)

    def test_lines(self):
        lines = [b"Chapter 1", b"", b"It rained, so we stayed in.", b"Nobody came."]
        self.check(b"\r\n".join(lines), "text", 4, ("line", "text", [-1], 0, sum(b"".join(lines))))
        self.check(b"", "text", 0, ("line", "text", [-1], 0, 0))

    def test_images_keep_their_channels_and_depth(self):
        self.check(
            png(1, 8, 6, [b"\1\2\3\4", b"\5\6\7\x08"]), "png", 1, ("pixels", "uint8", [2, 1, 4], 0, 36)
        )
        self.check(png(2, 16, 0, [b"\1\0\0\1"]), "png", 1, ("pixels", "int32", [1, 2, 1], 0, 257))
        self.check(grey_jpeg(), "jpeg", 1, ("pixels", "uint8", [8, 8, 1], 0, 64 * 128))

    def test_audio(self):
        file = io.BytesIO()
        with wave.open(file, "wb") as sound:
            sound.setparams((2, 2, 8000, 0, "NONE", ""))
            sound.writeframes(struct.pack("<6h", 16384, 0, 8192, 0, -4096, 0))
        report = self.check(file.getvalue(), "wav", 1, ("samples", "float32", [3, 2], 0, 0.625))
        self.assertEqual(report["details"], "8000 Hz")

    def test_says_what_it_cannot_read(self):
        self.assertIn("absent", self.run_program("tare", "inspect", "absent", status=1).stderr)
        self.assertIn("inspect FILE", self.run_program("tare", "inspect", status=1).stderr)
        self.assertIn("GIF", self.inspect(b"GIF89a\1\0\1\0\0\0\0\0", status=1).stderr)
        self.assertIn(
            "export it as CSV", self.inspect(npz({"xl/book": b""}).replace(b"npy", b"xml"), status=1).stderr
        )

    def test_memory_does_not_grow_with_the_file(self):
        def peak_mib(method, mib):
            with (
                zipfile.ZipFile(self.folder / "big", "w", method) as archive,
                archive.open("x.npy", "w") as x,
            ):
                x.write(npy("<f8", (mib << 17,), b""))
                for _ in range(mib):
                    x.write(bytes(1 << 20))
            # A sanitizer would keep what is freed.
            environment = {**self.environment, "ASAN_OPTIONS": "quarantine_size_mb=0"}
            command = [BUILD / "bin" / "tare", "inspect", self.folder / "big"]
            with subprocess.Popen(command, stdout=subprocess.DEVNULL, env=environment) as process:
                _, status, usage = os.wait4(process.pid, 0)
            self.assertEqual(status, 0)
            return usage.ru_maxrss / 1024

        for method in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            self.assertLess(peak_mib(method, 96), peak_mib(method, 8) + 24)


if __name__ == "__main__":
    unittest.main()
