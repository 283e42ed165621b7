import functools
import hashlib
import http.server
import threading
import unittest

from support import ProgramTest, write_digits


class Download(ProgramTest):
    """Against a server on the loopback interface, with files and checksums of its own."""

    def setUp(self):
        super().setUp()
        self.served = write_digits(self.folder / "served/good", train=8, test=8)
        self.saved = self.folder / "datasets/mnist"
        self.requests = requests = []

        class Handler(http.server.SimpleHTTPRequestHandler):
            def log_message(self, *_):
                requests.append(self.path)

        server = http.server.HTTPServer(
            ("127.0.0.1", 0), functools.partial(Handler, directory=self.served.parent)
        )
        threading.Thread(target=server.serve_forever, daemon=True).start()
        self.addCleanup(server.server_close)
        self.addCleanup(server.shutdown)
        self.url = f"http://127.0.0.1:{server.server_port}"

        checksums = self.folder / "checksums"
        checksums.write_text(
            "".join(
                f"{hashlib.sha256(f.read_bytes()).hexdigest()}  {f.name}\n"
                for f in sorted(self.served.iterdir())
            )
        )
        self.environment |= {
            "TARE_MNIST_MIRRORS": f"{self.url}/good/",
            "TARE_MNIST_CHECKSUMS": str(checksums),
            "no_proxy": "127.0.0.1",
        }

    def test_fetches_once_and_is_then_the_default(self):
        self.run_program("mnist", "--download", "--steps", 1)
        self.assertEqual(len(self.requests), 4)
        self.run_program("mnist", "--download", "--steps", 1)
        self.assertIn("digits downloaded", self.run_program("mnist", "--steps", 1).stdout.splitlines()[0])
        self.assertEqual(len(self.requests), 4)

    def test_nothing_is_fetched_unasked(self):
        self.run_program("mnist", "--data", self.saved, status=1)
        self.assertEqual(self.requests, [])

    def test_moves_on_to_the_next_mirror(self):
        mirrors = f"{self.url}/absent {self.url}/good"
        self.run_program("mnist", "--download", "--data", "here", "--steps", 1, TARE_MNIST_MIRRORS=mirrors)
        self.assertEqual(len(list((self.folder / "here").iterdir())), 4)

    def test_keeps_no_file_with_a_wrong_checksum(self):
        (self.served / "t10k-images-idx3-ubyte.gz").write_bytes(b"something else")
        self.assertIn("wrong checksum", self.run_program("mnist", "--download", status=1).stderr)
        self.assertEqual(list(self.saved.iterdir()), [])

    def test_never_overwrites_other_data(self):
        own = write_digits(self.saved, train=4, test=4) / "t10k-images-idx3-ubyte.gz"
        before = own.read_bytes()
        self.assertIn("not MNIST's file", self.run_program("mnist", "--download", status=1).stderr)
        self.assertEqual(own.read_bytes(), before)


if __name__ == "__main__":
    unittest.main()
