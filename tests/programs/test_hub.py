"""models::Repository against mock hubs on the loopback interface."""

import fcntl
import hashlib
import http.server
import os
import random
import resource
import shutil
import socket
import ssl
import subprocess
import threading
import unittest
from collections import namedtuple
from pathlib import Path
from urllib.parse import quote, unquote

from support import BUILD, ProgramTest

MODEL = "owner/model"
FIRST, SECOND = "a" * 40, "b" * 40
CONFIG, WEIGHTS = "config.json", "model.safetensors"
FILES = {CONFIG: b'{"layers": 2}', WEIGHTS: random.Random(0).randbytes(100_000), "pooling/a b.json": b"{}"}
TOKEN = "hf_secret"

Request = namedtuple("Request", "method path headers port")


def etag_of(name, content):
    if name == WEIGHTS:
        return hashlib.sha256(content).hexdigest()
    return hashlib.sha1(b"blob %d\0" % len(content) + content).hexdigest()


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def answer(self):
        hub = self.server
        request = Request(self.command, self.path, self.headers, self.client_address[1])
        hub.requests.append(request)
        status, headers, body = hub.intercept(request) or hub.respond(request)
        self.send_response(status)
        headers = {"Content-Length": len(body)} | headers | hub.headers
        for name, value in headers.items():
            if value is not None:
                self.send_header(name, value)
        self.end_headers()
        if self.command == "GET":
            sent = hub.in_transit(body) if status < 300 else body
            self.wfile.write(sent)
            self.close_connection = len(sent) != headers["Content-Length"]

    do_GET = do_HEAD = answer  # noqa: N815

    def log_message(self, *_):
        pass


class Hub(http.server.ThreadingHTTPServer):
    """Behaves as the real one does, until a test changes its attributes."""

    def __init__(self, tls=None):
        super().__init__(("127.0.0.1", 0), Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"
        self.commits = {FIRST: dict(FILES)}
        self.branches = {"main": FIRST}
        self.storage = None  # Another Hub, to which the weights are redirected.
        self.explains_404 = True
        self.honours_ranges = True
        self.headers = {}  # These replace those of every response. None removes one.
        self.intercept = lambda request: None
        self.in_transit = lambda body: body
        self.requests = []

    def respond(self, request):
        model, _, rest = request.path.partition("?")[0][1:].partition("/resolve/")
        revision, _, name = map(unquote, rest.partition("/"))
        commit = self.branches.get(revision, revision)
        if model != MODEL:
            return 401, {"X-Error-Code": "RepoNotFound"}, b""
        if commit not in self.commits:
            return 404, {"X-Error-Code": "RevisionNotFound"}, b""
        headers = {"X-Repo-Commit": commit}
        content = self.commits[commit].get(name)
        if content is None:
            return 404, headers | {"X-Error-Code": "EntryNotFound"} if self.explains_404 else {}, b""
        etag = f'"{etag_of(name, content)}"'
        if self.storage and name == WEIGHTS:
            headers |= {"X-Linked-Etag": etag, "X-Linked-Size": len(content)}
            return 302, headers | {"Location": f"{self.storage.url}{request.path}?signature=secret"}, b"Found"
        headers["ETag"] = f"W/{etag}"
        if "Range" not in request.headers or not self.honours_ranges:
            return 200, headers, content
        start = int(request.headers["Range"].removeprefix("bytes=").rstrip("-"))
        if start >= len(content):
            return 416, {}, b""
        headers["Content-Range"] = f"bytes {start}-{len(content) - 1}/{len(content)}"
        return 206, headers, content[start:]

    def handle_error(self, *_):
        """Ignores errors, since a client may hang up."""

    def ranges(self):
        return [request.headers["Range"] for request in self.requests if request.method == "GET"]

    def authorizations(self):
        return {request.headers["Authorization"] for request in self.requests}


class HubTest(ProgramTest):
    def setUp(self):
        super().setUp()
        self.hub = self.start_hub()
        self.cache = self.folder / "home/hub/models--owner--model"
        self.blob = self.cache / "blobs" / etag_of(WEIGHTS, FILES[WEIGHTS])
        self.partial = self.blob.with_suffix(".incomplete")
        inherited = ("HF_", "HUGGING", "TRANSFORMERS_", "XDG_", "TARE_VERBOSITY")
        self.environment = {k: v for k, v in self.environment.items() if not k.startswith(inherited)} | {
            "HOME": str(self.folder),
            "HF_HOME": str(self.folder / "home"),
            "HF_ENDPOINT": self.hub.url,
            "no_proxy": "*",
        }

    def start_hub(self, tls=None):
        hub = Hub(tls)
        threading.Thread(target=hub.serve_forever, args=(0.01,), daemon=True).start()
        self.addCleanup(hub.server_close)
        self.addCleanup(hub.shutdown)
        return hub

    def dead_endpoint(self):
        unused = socket.socket()
        self.addCleanup(unused.close)
        unused.bind(("127.0.0.1", 0))
        return f"http://127.0.0.1:{unused.getsockname()[1]}"

    def paths(self, *files, model=MODEL, **environment):
        self.hub.requests.clear()
        result = self.run_program("hub_file", model, *files, **environment)
        self.log = result.stderr
        return [None if line == "absent" else Path(line) for line in result.stdout.splitlines()]

    def contents(self, *files, **options):
        return [path and path.read_bytes() for path in self.paths(*files, **options)]

    def assert_gets(self, *files, **options):
        self.assertEqual(self.contents(*files, **options), [FILES.get(name) for name in files])

    def error(self, *files, model=MODEL, **environment):
        self.hub.requests.clear()
        message = self.run_program("hub_file", model, *files, status=1, **environment).stderr
        self.assertNotIn("secret", message)
        return message

    def start_program(self, *files, **options):
        return subprocess.Popen(
            [BUILD / "bin/hub_file", MODEL, *files],
            env=self.environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            **options,
        )

    def leave_partial(self, content):
        self.partial.parent.mkdir(parents=True, exist_ok=True)
        self.partial.write_bytes(content)


class Names(HubTest):
    def test_a_folder_comes_before_the_hub(self):
        (self.folder / MODEL).mkdir(parents=True)
        (self.folder / MODEL / CONFIG).write_text("mine")
        self.assertEqual(self.contents(CONFIG, WEIGHTS), [b"mine", None])
        self.assertEqual(self.hub.requests, [])
        self.assertIn(f'has no file "{WEIGHTS}"', self.error(f"{WEIGHTS}!"))

    def test_what_is_no_hub_name_causes_no_request(self):
        for name in (
            "./x",
            str(self.folder / "x"),
            "a/b/c",
            f"../{self.folder.name}/x",
            "a--b/c",
            "",
            "a/b@",
            "a/b@../c",
            "a?b",
        ):
            self.assertIn("no such folder", self.error(model=name), name)
            self.assertEqual(self.hub.requests, [])

    def test_a_file_is_no_model(self):
        (self.folder / WEIGHTS).touch()
        self.assertIn("that is a file", self.error(model=WEIGHTS))

    def test_no_name_leaves_the_models_folder(self):
        (self.folder / "local").mkdir()
        (self.folder / "x").touch()
        for model in ("local", MODEL):
            for name in ("../x", "a/../../x", str(self.folder / "x"), "..", "", "a\\..\\x", "a\nb"):
                self.assertIn("within the model's folder", self.error(name, model=model), name)

    def test_nothing_that_a_server_says_becomes_a_path(self):
        self.hub.headers = {"ETag": '"../../../outside"', "X-Repo-Commit": "../../../outside"}
        self.assert_gets(CONFIG)
        self.assertEqual(list(self.folder.rglob("outside*")), [])

    def test_revisions(self):
        self.hub.commits[SECOND] = {CONFIG: b"second"}
        self.hub.branches["refs/pr/1"] = SECOND
        self.assertEqual(self.contents(CONFIG, model=f"{MODEL}@refs/pr/1"), [b"second"])
        self.assertEqual((self.cache / "refs/refs/pr/1").read_text(), SECOND)
        self.assertIn("no such branch, tag or commit", self.error(model=f"{MODEL}@other"))

    def test_a_missing_model(self):
        self.assertRegex(self.error(model="owner/other"), "owner/other.*does not exist.*HF_TOKEN")
        for status in (403, 404):
            self.hub.intercept = lambda _, status=status: (status, {}, b"")
            self.assertRegex(self.error(), f"does not exist.*private or gated.*{status}.*HF_TOKEN")
        self.hub.intercept = lambda _: (401, {"X-Error-Code": "GatedRepo"}, b"")
        self.assertRegex(self.error(), "is gated; ask for access.*HF_TOKEN")
        self.assertFalse((self.folder / "home").exists())


class Cache(HubTest):
    def test_the_layout_is_pythons(self):
        self.assert_gets(*FILES, "other.json")
        self.assertEqual((self.cache / "refs/main").read_text(), FIRST)
        self.assertEqual(
            os.readlink(self.cache / "snapshots" / FIRST / WEIGHTS), f"../../blobs/{self.blob.name}"
        )
        self.assertTrue((self.cache / ".no_exist" / FIRST / "other.json").is_file())
        self.assertEqual(
            {blob.name for blob in self.blob.parent.iterdir()}, {etag_of(*file) for file in FILES.items()}
        )
        self.assertEqual(len({request.port for request in self.hub.requests}), 1)

    def test_a_warm_start_makes_one_request_or_none(self):
        self.assert_gets(*FILES, "other.json")
        for model, requests in ((MODEL, 1), (f"{MODEL}@{FIRST}", 0)):
            self.assert_gets(*FILES, "other.json", model=model)
            self.assertEqual(len(self.hub.requests), requests)

    def test_a_bare_404_is_remembered_for_its_server_alone(self):
        self.hub.explains_404 = False
        self.assert_gets(CONFIG, "other.json")
        self.assert_gets(CONFIG, "other.json")
        self.assertEqual(len(self.hub.requests), 1)
        complete = self.start_hub()
        complete.commits[FIRST]["other.json"] = b"here"
        self.assertEqual(self.contents("other.json", HF_ENDPOINT=complete.url), [b"here"])

    def test_an_adapter_has_no_config(self):
        self.hub.commits[FIRST] = {"adapter_config.json": b"{}"}
        for self.hub.explains_404 in (True, False):
            for _ in ("cold", "warm"):
                self.assertEqual(self.contents(CONFIG, "adapter_config.json"), [None, b"{}"])
            self.assertEqual(len(self.hub.requests), 1)
            shutil.rmtree(self.cache)

    def test_a_new_commit_fetches_only_what_changed(self):
        self.assert_gets(CONFIG, WEIGHTS)
        self.hub.commits[SECOND] = FILES | {CONFIG: b"second"}
        self.hub.branches["main"] = SECOND
        self.assertEqual(self.contents(CONFIG, WEIGHTS), [b"second", FILES[WEIGHTS]])
        self.assertEqual(len(self.hub.ranges()), 1)
        self.assertEqual((self.cache / "refs/main").read_text(), SECOND)

    def test_files_are_of_one_commit_though_the_branch_moves(self):
        self.hub.commits[SECOND] = {CONFIG: FILES[CONFIG], WEIGHTS: b"second"}
        self.hub.intercept = lambda _: self.hub.branches.update(main=SECOND if self.hub.ranges() else FIRST)
        self.assert_gets(*FILES)

    def test_a_deleted_blob_is_fetched_again(self):
        self.assert_gets(WEIGHTS)
        self.blob.unlink()
        self.assert_gets(WEIGHTS)

    def test_where_it_is(self):
        for variables, folder in (
            ({"HF_HUB_CACHE": "~/chosen"}, "chosen"),
            ({"HF_HOME": "", "XDG_CACHE_HOME": "caches"}, "caches/huggingface/hub"),
            ({"HF_HOME": ""}, ".cache/huggingface/hub"),
        ):
            self.assertEqual(self.paths(CONFIG, **variables)[0].parents[3], self.folder / folder)

    @unittest.skipIf(os.geteuid() == 0, "nothing is read-only to root")
    def test_it_may_be_read_only(self):
        self.assert_gets(CONFIG, WEIGHTS)
        subprocess.run(["chmod", "-R", "a-w", self.folder / "home"], check=True)
        self.assert_gets(CONFIG, WEIGHTS, "other.json")
        self.assertIn("Permission denied", self.error("pooling/a b.json"))
        self.hub.commits[SECOND] = {CONFIG: b"second"}
        self.hub.branches["main"] = SECOND
        self.assert_gets(CONFIG, WEIGHTS)
        self.assertIn("read-only", self.log)

    def test_processes_and_threads_share_one_download(self):
        self.environment["HUB_FILE_THREADS"] = "4"
        for process in [self.start_program(WEIGHTS) for _ in range(3)]:
            paths = process.communicate()[0].splitlines()
            self.assertEqual([Path(path).read_bytes() for path in paths], [FILES[WEIGHTS]] * 4)
        self.assertEqual(len(self.hub.ranges()), 1)

    def test_it_waits_for_pythons_lock(self):
        path = self.cache.parent / ".locks" / self.cache.name / f"{self.blob.name}.lock"
        path.parent.mkdir(parents=True)
        with path.open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            process = self.start_program(WEIGHTS)
            self.assertIn("Waiting for another download", process.stderr.readline())
            self.leave_partial(FILES[WEIGHTS])
            self.partial.rename(self.blob)
        self.assertEqual(Path(process.communicate()[0].strip()).resolve(), self.blob.resolve())
        self.assertEqual(self.hub.ranges(), [])


class Offline(HubTest):
    def test_offline_mode_uses_only_the_cache(self):
        self.assertRegex(self.error(HF_HUB_OFFLINE="1"), "not in the cache.*HF_HUB_OFFLINE")
        self.assert_gets(CONFIG, "other.json", HF_HUB_OFFLINE="0")
        for yes in ("1", "ON", "yes", "True"):
            self.assertEqual(self.contents(CONFIG, WEIGHTS, HF_HUB_OFFLINE=yes), [FILES[CONFIG], None])
            self.assertEqual(self.hub.requests, [])
        self.assertRegex(self.error(f"{WEIGHTS}!", HF_HUB_OFFLINE="1"), "not in the cache.*HF_HUB_OFFLINE")
        self.assertIn("has no file", self.error("other.json!", HF_HUB_OFFLINE="1"))

    def test_libcurl_is_loaded_only_for_a_request(self):
        for offline, is_loaded in (("0", True), ("1", False)):
            self.assert_gets(CONFIG, HF_HUB_OFFLINE=offline, LD_DEBUG="files")
            self.assertEqual("libcurl" in self.log, is_loaded)

    def test_no_network_and_no_cache(self):
        message = self.error(HF_ENDPOINT=self.dead_endpoint().replace("//", "//me:secret@"))
        self.assertRegex(message, "could not be reached.*Connection refused.*HF_ENDPOINT.*folder")
        self.assertIn("not an http:// or https:// URL", self.error(HF_ENDPOINT="me:secret@127.0.0.1"))

    def test_no_network_falls_back_on_the_cache(self):
        self.assert_gets(CONFIG)
        self.environment["HF_ENDPOINT"] = self.dead_endpoint()
        for model in (MODEL, f"{MODEL}@{FIRST}"):
            self.assertEqual(self.contents(CONFIG, WEIGHTS, model=model), [FILES[CONFIG], None])
            self.assertIn("Using the cached files", self.log)
        self.assertRegex(self.error(f"{WEIGHTS}!"), "not in the cache.*could not be reached")

    def test_so_does_a_failing_hub_and_at_once(self):
        self.assert_gets(CONFIG)
        for status in (429, 503):
            self.hub.intercept = lambda _, status=status: (status, {}, b"")
            self.assert_gets(CONFIG)
            self.assertEqual(len(self.hub.requests), 1)

    def test_so_does_a_silent_hub(self):
        self.assert_gets(CONFIG, HF_HUB_ETAG_TIMEOUT="9" * 30, HF_HUB_DOWNLOAD_TIMEOUT="1500000000")
        with socket.create_server(("127.0.0.1", 0)) as silent:
            self.assert_gets(
                CONFIG, HF_ENDPOINT=f"http://127.0.0.1:{silent.getsockname()[1]}", HF_HUB_ETAG_TIMEOUT="1"
            )
        self.assertIn("Timeout", self.log)

    def test_a_later_failure_is_not_an_absence(self):
        self.assert_gets(CONFIG)
        self.hub.intercept = lambda request: (503, {}, b"") if WEIGHTS in request.path else None
        self.assertIn("HTTP 503", self.error(WEIGHTS))
        self.assertFalse((self.cache / ".no_exist").exists())

    def test_a_passing_failure_is_retried(self):
        self.hub.intercept = lambda _: (503, {}, b"") if len(self.hub.requests) % 2 else None
        self.assert_gets(CONFIG)


class Transfers(HubTest):
    def assert_no_blob(self):
        self.assertEqual(list(self.blob.parent.iterdir()), [])
        self.assertEqual(list(self.cache.glob("snapshots/*/*")), [])

    def test_a_broken_transfer_goes_on_while_it_gets_further(self):
        self.hub.storage = storage = self.start_hub()
        storage.in_transit = lambda body: body[:20_000]
        self.assert_gets(WEIGHTS)
        self.assertEqual(storage.ranges(), [None, *(f"bytes={n}0000-" for n in (2, 4, 6, 8))])

    def test_a_truncated_download_is_an_error_and_is_resumed_later(self):
        self.hub.in_transit = lambda body: body[: max(len(body) - 1000, 0)]
        self.assertRegex(self.error(WEIGHTS), f"{WEIGHTS}.*truncated.*resume")
        self.assertEqual(list(self.blob.parent.iterdir()), [self.partial])
        self.hub.in_transit = lambda body: body
        self.assert_gets(WEIGHTS)
        self.assertEqual(self.hub.ranges(), ["bytes=99000-"])

    def test_a_server_may_ignore_ranges(self):
        self.hub.honours_ranges = False
        self.hub.in_transit = lambda body: body[:1000]
        self.assertIn("truncated", self.error(WEIGHTS))
        self.hub.in_transit = lambda body: body
        self.assert_gets(WEIGHTS)
        self.assertEqual(self.hub.ranges(), ["bytes=1000-"])

    def test_bad_earlier_bytes_cause_one_restart(self):
        for size, ranges in ((10, ["bytes=10-", None]), (200_000, [None])):
            self.leave_partial(bytes(size))
            self.assert_gets(WEIGHTS)
            self.assertEqual(self.hub.ranges(), ranges)
            self.blob.unlink()

    def test_a_whole_partial_file_needs_only_its_name(self):
        for self.hub.headers, ranges in (({}, []), ({"Content-Length": None}, ["bytes=100000-"])):
            self.leave_partial(FILES[WEIGHTS])
            self.assert_gets(WEIGHTS)
            self.assertEqual(self.hub.ranges(), ranges)
            self.blob.unlink()

    def test_nothing_damaged_is_kept(self):
        self.hub.in_transit = lambda body: body[:-1] + b"?"
        for name in (CONFIG, WEIGHTS):
            self.assertIn("checksum", self.error(name))
            self.assert_no_blob()

    def test_truncation_shows_with_either_a_size_or_a_digest(self):
        self.hub.in_transit = lambda body: body[:1000]
        for missing in ("Content-Length", "ETag"):
            self.hub.headers = {missing: None}
            self.assertIn("truncated", self.error(WEIGHTS))
            self.assert_no_blob()

    def test_no_more_is_taken_than_was_announced(self):
        self.hub.headers = {"X-Linked-Size": 10}
        self.assertIn("more than the 10 bytes", self.error(WEIGHTS))
        self.assert_no_blob()

    def test_a_disk_that_is_too_small(self):
        self.hub.headers = {"X-Linked-Size": 1 << 60}
        self.assertRegex(self.error(WEIGHTS), "it needs .* free; make room")

    def test_a_write_that_fails(self):
        def limit_files():
            resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

        # Python ignores SIGXFSZ, and the program inherits that setting.
        process = self.start_program(WEIGHTS, preexec_fn=limit_files, restore_signals=False)
        self.assertIn(f"{self.partial}: File too large", process.communicate()[1])
        self.assertFalse(self.blob.exists())

    def test_a_plain_file_server_will_do_and_is_asked_each_time(self):
        self.hub.explains_404 = False
        self.hub.headers = {"X-Repo-Commit": None, "ETag": None, "Content-Length": None}
        self.assert_gets(*FILES, "other.json")
        self.hub.commits[FIRST] = {CONFIG: b"changed", "other.json": b"new"}
        for offline in "01":
            found = self.contents(CONFIG, WEIGHTS, "other.json", HF_HUB_OFFLINE=offline)
            self.assertEqual(found, [b"changed", None, b"new"])

    def test_files_may_share_an_etag_that_is_no_digest(self):
        self.hub.headers = {"ETag": '"1"', "Content-Length": None}
        self.assert_gets(*FILES)

    def test_only_large_files_show_progress(self):
        self.hub.commits[FIRST][WEIGHTS] = bytes(9 << 20)
        self.paths(CONFIG, WEIGHTS)
        self.assertRegex(self.log, f"Downloading {WEIGHTS} of {MODEL}: 0 B of 9")
        self.assertNotIn(CONFIG, self.log)
        shutil.rmtree(self.cache)
        self.paths(WEIGHTS, HF_HUB_DISABLE_PROGRESS_BARS="1")
        self.assertEqual(self.log, "")


class Tokens(HubTest):
    def test_where_it_comes_from(self):
        (self.folder / "home").mkdir()
        (self.folder / "home/token").write_text("saved\n")
        (self.folder / "elsewhere").write_text("chosen")
        for variables, sent in (
            ({}, "Bearer saved"),
            ({"HF_TOKEN_PATH": "elsewhere"}, "Bearer chosen"),
            ({"HF_TOKEN": "given\r\n"}, "Bearer given"),
            ({"HF_TOKEN": "given", "HF_HUB_DISABLE_IMPLICIT_TOKEN": "1"}, None),
        ):
            self.assert_gets(CONFIG, **variables)
            self.assertEqual(self.hub.authorizations(), {sent})

    def test_it_cannot_add_a_header(self):
        self.assertIn("line break", self.error(HF_TOKEN=f"{TOKEN}\r\nX-Added: 1"))
        self.assertEqual(self.hub.requests, [])

    def test_credentials_do_not_follow_a_redirect_elsewhere(self):
        self.hub.storage = self.start_hub()
        for variables in ({"HF_TOKEN": TOKEN}, {"HF_ENDPOINT": self.hub.url.replace("//", "//me:secret@")}):
            self.assert_gets(WEIGHTS, "other.json", TARE_VERBOSITY="debug", **variables)
            self.assertNotIn(None, self.hub.authorizations())
            self.assertEqual(self.hub.storage.authorizations(), {None})
            self.assertNotIn("secret", self.log)
            shutil.rmtree(self.cache)

    def test_it_follows_a_renamed_model(self):
        def rename(request):
            moved = quote(unquote(request.path).replace("old/name", MODEL))
            return (307, {"Location": moved}, b"Moved") if "old/name" in request.path else None

        self.hub.intercept = rename
        self.assert_gets(*FILES, "other.json", model="old/name", HF_TOKEN=TOKEN)
        self.assertEqual(self.hub.authorizations(), {f"Bearer {TOKEN}"})

    def test_errors_quote_no_token_and_no_signed_url(self):
        self.environment["HF_TOKEN"] = TOKEN
        self.assertIn("token that was sent", self.error(model="owner/other"))
        self.hub.storage = self.start_hub()
        self.hub.storage.intercept = lambda _: (404, {}, b"secret")
        self.assertRegex(self.error(WEIGHTS), "storage.*HTTP 404")

    def test_redirects_that_are_not_followed(self):
        (self.folder / "private").touch()
        for location, words in (((self.folder / "private").as_uri(), "other than HTTP"), ("/", "10 times")):
            self.hub.intercept = lambda _, location=location: (302, {"Location": location}, b"")
            self.assertIn(words, self.error(CONFIG))

    @unittest.skipUnless(shutil.which("openssl"), "needs openssl to make a certificate")
    def test_https_is_verified_and_never_given_up(self):
        command = (
            "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key "
            "-out certificate -subj /CN=mock -addext subjectAltName=IP:127.0.0.1"
        )
        subprocess.run(command.split(), cwd=self.folder, capture_output=True, check=True)
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(self.folder / "certificate", self.folder / "key")
        secure = self.start_hub(tls)
        secure.storage = self.hub
        self.environment |= {"HF_ENDPOINT": secure.url, "REQUESTS_CA_BUNDLE": "", "CURL_CA_BUNDLE": ""}
        self.assertIn("certificate", self.error(CONFIG))
        self.assert_gets(CONFIG, SSL_CERT_FILE="certificate")
        self.assertIn("from HTTPS to plain HTTP", self.error(WEIGHTS, CURL_CA_BUNDLE="certificate"))
        self.assertEqual(self.hub.requests, [])


if __name__ == "__main__":
    unittest.main()
